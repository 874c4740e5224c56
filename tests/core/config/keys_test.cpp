#include "core/config/keys.h"

#include <doctest/doctest.h>

#include "core/config/settings.h"
#include "tests/support/mistake.h"

namespace edl::config {
namespace {

using test::contains;

struct Topping {
  std::string name;
  int64_t grams = 10;
};

struct Order {
  std::string customer;
  std::string size = "Small";
  std::string code;
  double price = 1;
  std::optional<int64_t> slices;
  std::vector<std::string> photos;
  std::vector<Topping> toppings;
  Keys keys;

  Order() {
    keys.add("customer", customer, "Who eats it.").required();
    Keys& pizza = keys.section("pizza");
    pizza.add("size", size, "How big.").one_of({"Small", "Large"});
    pizza.add("code", code, "On the menu.").takes_scalars_as_text();
    pizza.add("price", price, "In euros.").above(0).below(100);
    pizza.add("slices", slices, "Cuts.").at_least(1).at_most(8).default_text("uncut");
    pizza.add("photos", photos, "Of it.").path();
    keys.named_sections(
        "toppings", toppings,
        [](Keys& inner, Topping& topping) { inner.add("grams", topping.grams, "Weight."); }, "");
  }

  // NOLINTNEXTLINE(readability-make-member-function-const): the keys point at the fields.
  std::string read(const Node& table) {
    Problems problems;
    keys.read(table, "", problems);
    return test::mistake_in([&] { problems.throw_if_errors(); });
  }

  std::string read_pizza(const std::string& lines) {
    return read(parse_toml("customer = 'Ada'\n[pizza]\n" + lines, "order.toml", "/orders"));
  }
};

}  // namespace

TEST_CASE("keys set their fields, and the others keep their defaults") {
  Order order;

  CHECK(order.read_pizza("size = 'LARGE'\nprice = 7\nslices = 4.0\ncode = 1.50") == "no error");

  CHECK(order.size == "Large");
  CHECK(order.price == 7);
  CHECK(order.slices == 4);
  CHECK(order.code == "1.50");
  CHECK(order.photos.empty());
}

TEST_CASE("paths are relative to their file, and a list takes one bare item") {
  Order order;
  order.read_pizza("photos = ['./a.png', '/b.png', 'synthetic:3']");
  CHECK(order.photos == std::vector<std::string>{"/orders/a.png", "/b.png", "synthetic:3"});

  order.read_pizza("photos = '../c.png'");
  CHECK(order.photos == std::vector<std::string>{"/orders/../c.png"});

  order.read_pizza("photos = ''");
  CHECK(order.photos.empty());
}

TEST_CASE("all problems are reported together, each at its line") {
  Order order;

  const std::string errors = order.read_pizza("prise = 1\nslices = 9\nsize = 'larg'\nprice = '2'");

  CHECK(contains(errors, "unknown key `prise` in [pizza]\n  --> order.toml:3:1"));
  CHECK(contains(errors, "did you mean `price`?"));
  CHECK(contains(errors, "`pizza.slices` must be from 1 to 8, but is 9\n  --> order.toml:4:10"));
  CHECK(contains(errors, "did you mean `Large`?"));
  CHECK(contains(errors, "must be a number, but is the text `2`"));
  CHECK(contains(errors, "without quotes"));
  CHECK_FALSE(order.slices.has_value());
}

TEST_CASE("values of the wrong kind are refused") {
  for (const char* line :
       {"price = nan", "price = inf", "price = 0", "price = 100", "slices = 1.5", "slices = 1e30",
        "slices = [1]", "size = 3", "photos = [[]]", "code = {}", R"(code = "a\u0000")"}) {
    CAPTURE(line);
    CHECK(contains(Order().read_pizza(line), "order.toml:3:"));
  }
}

TEST_CASE("a missing key, a key in the wrong table and a value for a table are named") {
  CHECK(contains(Order().read({}), "`customer` is required"));
  CHECK(contains(Order().read(parse_toml("price = 1", "f")), "`price` belongs in [pizza]"));
  CHECK(contains(Order().read_pizza("customer = 'B'"), "belongs at the top"));
  CHECK(contains(Order().read(parse_toml("pizza = 1", "f")), "`pizza` must be a table"));
}

TEST_CASE("a number on the command line may be meant as text") {
  Order order;
  Node table;
  apply_setting(table, "customer=1e3", "--set", "");

  CHECK(order.read(table) == "no error");
  CHECK(order.customer == "1e3");
}

TEST_CASE("tables with free names become items in order, and are written back") {
  Order order;
  order.read_pizza("[toppings.olive]\n[toppings.basil]\ngrams = 2");

  REQUIRE(order.toppings.size() == 2);
  CHECK(to_inline_toml(order.keys.write()) ==
        R"({customer = "Ada", pizza = {size = "Small", price = 1.0}, )"
        "toppings = {olive = {grams = 10}, basil = {grams = 2}}}");
  CHECK(contains(order.read_pizza("[toppings.ham]\ngram = 1"), "`gram` in [toppings.ham]"));
}

TEST_CASE("the manual comes from the declarations") {
  const std::vector<SectionDoc> manual = Order().keys.manual();

  REQUIRE(manual.size() == 3);
  CHECK(manual[0].keys.at(0).default_text == "required");
  CHECK(manual[1].keys.at(3).type == "integer, from 1 to 8");
  CHECK(manual[2].name == "toppings.NAME");
  CHECK(manual[2].keys.at(0).default_text == "`10`");
}

}  // namespace edl::config
