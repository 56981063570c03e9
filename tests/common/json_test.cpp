#include "common/base/json.h"

#include <gtest/gtest.h>

namespace redogate::test {
namespace {

TEST(JsonWriter, PutsCommasBetweenValuesAtEveryDepth) {
  std::string text = "so far ";
  JsonWriter json{text};
  json.begin_object()
      .key("a\"")
      .begin_array()
      .end_array()
      .key("b")
      .begin_array()
      .number(-1)
      .begin_object()
      .end_object();
  json.string("\n").string_or_null("").boolean(true).end_array().raw(R"("c":1e400)").key("d").null().end_object();
  EXPECT_EQ(text, R"(so far {"a\"":[],"b":[-1,{},"\n",null,true],"c":1e400,"d":null})");
}

}  // namespace
}  // namespace redogate::test
