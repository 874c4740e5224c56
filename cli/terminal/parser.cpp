// Parses `edl`'s command line. This is the only file that includes CLI11, which is slow to compile.
#include "cli/terminal/parser.h"

#include <algorithm>
#include <charconv>
#include <list>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {
namespace {

constexpr size_t help_column = 24;

UserError missing_value(const std::string& option) {
  return command_error(backticked(option) + " needs a value", "write the value after it");
}

int64_t whole_number(const std::string& option, const std::string& text) {
  int64_t value = 0;
  const char* end = text.data() + text.size();
  const std::from_chars_result result = std::from_chars(text.data(), end, value);
  if (result.ec == std::errc() && result.ptr == end) return value;
  throw command_error(
      fmt::format("`{}` must be a whole number, but is {}", option, backticked(text)),
      fmt::format("write it like `{} 2`", option));
}

CLI::Option* add_field(CLI::App& app, const std::string& name, bool* flag) {
  return app.add_flag_callback(name, [flag] { *flag = true; });
}

CLI::Option* add_field(CLI::App& app, const std::string& name, std::string* text) {
  // An empty value is refused, so that an unset shell variable is not taken as an omitted argument.
  const auto store = [name, text](const CLI::results_t& values) {
    *text = values.back();
    if (text->empty()) throw command_error(backticked(name) + " is empty", "give it a value");
    if (name.starts_with('-') && text->starts_with("--")) throw missing_value(name);
    return true;
  };
  return app.add_option(name, store)->take_last();
}

CLI::Option* add_field(CLI::App& app, const std::string& name, std::optional<int64_t>* number) {
  const auto store = [name, number](const CLI::results_t& values) {
    *number = whole_number(name, values.back());
    return true;
  };
  return app.add_option(name, store)->take_last();
}

CLI::Option* add_field(CLI::App& app, const std::string& name, std::vector<std::string>* list) {
  const auto store = [list](const CLI::results_t& values) {
    *list = values;
    return true;
  };
  CLI::Option* option = app.add_option(name, store)->take_all();
  // A positional list takes one word or more.
  return name.starts_with('-') ? option : option->expected(1, -1)->allow_extra_args();
}

void add_arguments(CLI::App& app, const std::vector<Argument>& arguments) {
  for (const Argument& argument : arguments) {
    const size_t space = argument.name.find(' ');  // As in `--output FILE`.
    const std::string name = argument.name.substr(0, space);
    CLI::Option* option =
        std::visit([&](auto* field) { return add_field(app, name, field); }, argument.field);
    option->description(argument.help)->required(argument.required);
    option->option_text(space == std::string::npos ? " " : argument.name.substr(space + 1));
  }
}

class CommandParser {
 public:
  /// `table` has a row for each command: its name, summary, example and factory function.
  explicit CommandParser(std::span<const CommandRow> table) {
    root_.get_formatter()->column_width(help_column);
    root_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    root_.get_formatter()->label("Positionals", "Arguments");
    root_.group("Commands")->allow_extras()->require_subcommand(0, 1);
    root_.set_help_flag("-h,--help", "Show this help.");
    root_.set_version_flag("--version", "edl " EDL_BUILD, "Show the version and the build.");
    root_.footer("`edl COMMAND --help` shows a command's options and an example.");
    add_arguments(root_, console_arguments(console_));
    for (const CommandRow& row : table) add_command(row);
  }

  /// Gives either the command to run, or a `text` to print, such as the help.
  Invocation parse(std::vector<std::string> words) {
    if (words.empty() || words.front() == "help") {
      words.erase(words.begin(), words.begin() + (words.empty() ? 0 : 1));
      words.emplace_back("--help");
    }
    std::ranges::reverse(words);  // CLI11 takes them from the back.
    try {
      root_.parse(words);
    } catch (const CLI::CallForHelp&) {
      return {.text = root_.help()};
    } catch (const CLI::CallForVersion& version) {
      return {.text = std::string(version.what()) + '\n'};
    } catch (const CLI::ArgumentMismatch& error) {
      const std::string message = error.what();  // CLI11 words it as "OPTION: ...".
      throw missing_value(message.substr(0, message.find(':')));
    } catch (const CLI::ParseError& error) {
      refuse_extra_words();
      throw command_error(printable(error.what()), help_hint());
    }
    refuse_extra_words();
    Entry* entry = chosen();
    if (entry == nullptr || !entry->command) {
      throw command_error("a command is missing", "the choices are " + listed(command_names()));
    }
    return {.command = std::move(entry->command), .console = console_};
  }

 private:
  struct Entry {
    const CommandRow* row = nullptr;
    CLI::App* app = nullptr;
    std::unique_ptr<Command> command;
  };

  void add_command(const CommandRow& row) {
    const size_t space = row.name.find(' ');
    const bool is_nested = space != std::string_view::npos;  // Such as `checkpoint list`.
    CLI::App* parent =
        is_nested ? root_.get_subcommand(std::string(row.name.substr(0, space))) : &root_;
    const std::string name(is_nested ? row.name.substr(space + 1) : row.name);
    CLI::App* app = parent->add_subcommand(name, std::string(row.summary));
    app->footer(fmt::format("Example:\n  {}", row.example));
    Entry& entry = entries_.emplace_back(Entry{.row = &row, .app = app});
    if (row.make != nullptr) {  // Null for a command that only groups others.
      entry.command = row.make();
      add_arguments(*app, entry.command->arguments());
    }
    add_arguments(*app, console_arguments(console_));
  }

  /// The innermost command on the line, or null.
  Entry* chosen() {
    Entry* innermost = nullptr;
    for (Entry& entry : entries_) {
      if (entry.app->parsed()) innermost = &entry;
    }
    return innermost;
  }

  CLI::App& chosen_app() {
    const Entry* entry = chosen();
    return entry == nullptr ? root_ : *entry->app;
  }

  std::vector<std::string> command_names() {
    std::vector<std::string> names;
    for (const CLI::App* app : chosen_app().get_subcommands({})) names.push_back(app->get_name());
    return names;
  }

  std::string help_hint() {
    const Entry* entry = chosen();
    if (entry == nullptr) return "see `edl --help`";
    return fmt::format("try `{}`, or see `edl {} --help`", entry->row->example, entry->row->name);
  }

  void refuse_extra_words() {
    std::vector<std::string> extras = root_.remaining(/*recurse=*/true);
    std::erase(extras, "--");
    if (extras.empty()) return;
    const std::string& word = extras.front();
    if (word.starts_with('-') && word.size() > 1) {
      std::vector<std::string> names;
      for (const CLI::Option* option : chosen_app().get_options()) {
        if (option->nonpositional()) names.push_back(option->get_name());
      }
      const std::string name = word.substr(0, word.find('='));
      throw command_error("unknown option " + backticked(name), suggestion(name, names));
    }
    const std::vector<std::string> commands = command_names();
    if (commands.empty())
      throw command_error("unexpected argument " + backticked(word), help_hint());
    throw command_error("unknown command " + backticked(word), suggestion(word, commands));
  }

  CLI::App root_{"Trains a model on CPUs, across processes that may come and go.", "edl"};
  ConsoleOptions console_;
  std::list<Entry> entries_;
};

}  // namespace

std::vector<Argument> console_arguments(ConsoleOptions& console) {
  return {{"--json", &console.json, "Print the result as one JSON object."},
          {"-q,--quiet", &console.quiet, "Say nothing but warnings and errors."},
          {"-v,--verbose", &console.verbose, "Say more, and log more."}};
}

Invocation parse_command_line(std::span<const CommandRow> table,
                              const std::vector<std::string>& words) {
  return CommandParser(table).parse(words);
}

}  // namespace edl
