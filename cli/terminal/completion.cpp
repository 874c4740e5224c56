// Generates the tab-completion scripts for bash, zsh and fish. Each script finds the edl command
// from the words typed so far. After a dash it offers that command's options. Otherwise it offers
// the command's subcommands or its arguments' allowed values, or file names if there are none.
// `table` has a row for each command, whose `make` constructs the Command. It is null for a mere
// group of subcommands, such as `checkpoint`.
#include "cli/terminal/completion.h"

#include <fmt/core.h>

#include "cli/terminal/formatting.h"
#include "cli/terminal/parser.h"

namespace edl {
namespace {

/// A word that the shell may offer as a completion.
struct Offer {
  std::string word;
  std::string help;
};

struct CommandOffers {
  std::string command;       // Empty for `edl` itself.
  std::vector<Offer> words;  // Subcommands, and the arguments' allowed values.
  std::vector<Offer> options;
};

CommandOffers offers_of(const CommandRow& row, std::span<const CommandRow> table) {
  CommandOffers offers{.command = std::string(row.name)};
  const std::string prefix = row.name.empty() ? "" : offers.command + ' ';
  for (const CommandRow& other : table) {
    if (!other.name.starts_with(prefix)) continue;
    const std::string word(other.name.substr(prefix.size()));
    if (word.find(' ') == std::string::npos)
      offers.words.push_back({word, std::string(other.summary)});
  }
  const std::unique_ptr<Command> command = row.make != nullptr ? row.make() : nullptr;
  std::vector<Argument> arguments = command ? command->arguments() : std::vector<Argument>();
  ConsoleOptions console;
  for (Argument& flag : console_arguments(console)) arguments.push_back(std::move(flag));
  for (const Argument& argument : arguments) {
    for (const std::string& choice : argument.choices) offers.words.push_back({choice, ""});
    // A name looks like `JOB`, `--best` or `--output FILE`.
    const size_t start = argument.name.find("--");
    if (start == std::string::npos) continue;
    offers.options.push_back(
        {argument.name.substr(start, argument.name.find(' ') - start), argument.help});
  }
  offers.options.push_back({"--help", "Show the help."});
  if (row.name.empty()) offers.options.push_back({"--version", "Show the version and the build."});
  return offers;
}

std::vector<CommandOffers> all_offers(std::span<const CommandRow> table) {
  std::vector<CommandOffers> all = {offers_of({}, table)};
  for (const CommandRow& row : table) all.push_back(offers_of(row, table));
  return all;
}

template <typename Spell>
std::string joined_offers(const std::vector<Offer>& offers, const Spell& spell) {
  std::string text;
  for (const Offer& offer : offers) text += (text.empty() ? "" : " ") + spell(offer);
  return text;
}

/// The arms of a `case` that sets the arrays `choices` and `flags`, in bash and zsh.
template <typename Spell>
std::string case_arms(std::span<const CommandRow> table, const Spell& spell) {
  std::string arms;
  for (const CommandOffers& offers : all_offers(table)) {
    arms += fmt::format("    '{}') choices=({}) flags=({}) ;;\n", offers.command,
                        joined_offers(offers.words, spell), joined_offers(offers.options, spell));
  }
  return arms;
}

std::string fish_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) {
    if (letter == '\'' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '\'';
}

}  // namespace

std::string bash_completion(std::span<const CommandRow> table) {
  return "_edl_offers() {\n  case $1 in\n" +
         case_arms(table, [](const Offer& offer) { return offer.word; }) + R"(    *) return 1 ;;
  esac
}

_edl() {
  local current=${COMP_WORDS[COMP_CWORD]} name='' word choices flags
  _edl_offers ''
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if _edl_offers "${name:+$name }$word"; then name=${name:+$name }$word; fi
  done
  if [[ $current == -* ]]; then choices=("${flags[@]}"); fi
  mapfile -t COMPREPLY < <(compgen -W "${choices[*]}" -- "$current")
}

complete -o default -F _edl edl
)";
}

std::string zsh_completion(std::span<const CommandRow> table) {
  const auto spell = [](const Offer& offer) { return shell_word(offer.word + ':' + offer.help); };
  return "#compdef edl\n\n_edl_offers() {\n  case $1 in\n" + case_arms(table, spell) +
         R"(    *) return 1 ;;
  esac
}

_edl() {
  local name='' word
  local -a choices flags
  _edl_offers ''
  for word in "${(@)words[2,CURRENT-1]}"; do
    if _edl_offers "${name:+$name }$word"; then name=${name:+$name }$word; fi
  done
  if [[ $PREFIX == -* ]]; then
    _describe option flags
  elif (($#choices)); then
    _describe command choices
  else
    _files
  fi
}

if [[ $funcstack[1] == _edl ]]; then _edl "$@"; else compdef _edl edl; fi
)";
}

std::string fish_completion(std::span<const CommandRow> table) {
  std::string names;
  std::string rules;
  for (const CommandOffers& offers : all_offers(table)) {
    names += ' ' + fish_quoted(offers.command);
    const std::string head = fmt::format(R"(complete -c edl -n "__edl_is '{}'")", offers.command);
    for (const Offer& word : offers.words) {
      rules += fmt::format("{} -f -a {} -d {}\n", head, word.word, fish_quoted(word.help));
    }
    for (const Offer& option : offers.options) {
      rules +=
          fmt::format("{} -l {} -d {}\n", head, option.word.substr(2), fish_quoted(option.help));
    }
  }
  return fmt::format(R"(function __edl_is
    set -l name
    for word in (commandline -opc)[2..]
        if contains -- (string join -- ' ' $name $word){}
            set -a name $word
        end
    end
    test "$name" = "$argv[1]"
end

{})",
                     names, rules);
}

}  // namespace edl
