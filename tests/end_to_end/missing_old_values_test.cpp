// What the log lacks, an old row or an unchanged large value, is taken from the target, or the replicat stops.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/link.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const std::string kLands = "CREATE TABLE t (id int PRIMARY KEY, land text);";
const std::string kBodies = "CREATE TABLE t (id int PRIMARY KEY, tag text, body text);";
const std::string kLargeRow =
    "INSERT INTO t SELECT 1, 'old', string_agg(md5(i::text), '') FROM generate_series(1, 400) i";
const std::string kRetag = "UPDATE t SET tag = 'new'";

TEST(MissingOldValues, RowsEnterAndLeaveASubsetByTheirKey) {
  const std::string where = ", WHERE (land = 'NO');";
  for (const Link::Parameters& parameters : {Link::Parameters{.maps = "MAP public.t, TARGET public.t" + where},
                                             Link::Parameters{.tables = "TABLE public.t" + where}}) {
    const Link link{kLands, kLands, parameters};
    link.carry("INSERT INTO t SELECT i, CASE WHEN i <= 4 THEN 'NO' ELSE 'SE' END FROM generate_series(1, 8) i");
    link.carry(R"(DELETE FROM t WHERE id IN (1, 5); UPDATE t SET land = 'SE' WHERE id IN (2, 6);
                  UPDATE t SET land = 'NO' WHERE id IN (3, 7); UPDATE t SET id = id + 10, land = 'DK' WHERE id = 4;
                  UPDATE t SET id = id + 10, land = 'NO' WHERE id = 8)");
    EXPECT_EQ(link.target.sql("SELECT id FROM t ORDER BY 1"), "3 7 18");
  }
}

TEST(MissingOldValues, ADeleteByKeySparesTheRowOfAnotherSubset) {
  const Link link{kLands, kLands, {.maps = "MAP public.t, TARGET public.t, WHERE (land = 'NO');"}};
  link.add_replicat("rep2", "MAP public.t, TARGET public.t, WHERE (land = 'SE');");
  link.capture("INSERT INTO t VALUES (1, 'SE'), (2, 'NO'); UPDATE t SET land = land");
  link.home.once("rep2");
  link.home.once("rep");
  EXPECT_EQ(link.target.sql("TABLE t ORDER BY 1"), "1|SE 2|NO");
}

TEST(MissingOldValues, AnUnchangedLargeValueIsTakenFromTheTargetsRow) {
  const Link link{kBodies,
                  "CREATE TABLE t (id int PRIMARY KEY, tag text, body text, head text); CREATE TABLE history (id int, "
                  "tag text, body text)",
                  {.maps = R"(MAP public.t, TARGET public.t, FILTER (@STRLEN (body) > 5),
                                COLMAP (USEDEFAULTS, head = @STRCAT (tag, @STREXT (body, 1, 2)));
                              MAP public.t, TARGET public.history, INSERTALLRECORDS;
                              MAP public.t, TARGET cdc.t, CHANGETABLE (NEW);)"}};
  link.carry(kLargeRow + ';' + kRetag);
  EXPECT_EQ(link.target.sql("SELECT head FROM t"), "newc4");
  EXPECT_EQ(link.target.sql("SELECT length(body) FROM history UNION ALL SELECT length(body) FROM cdc.t"),
            "12800 12800 12800 12800");
}

TEST(MissingOldValues, TheReplicatStopsWhereNoTableHasTheValue) {
  for (const char* clause :
       {"public.t, WHERE (tag = 'new')", "public.t, INSERTALLRECORDS", "cdc.t, CHANGETABLE (NEW)"}) {
    const Link link{kBodies,
                    "CREATE TABLE t (id int, tag text, body text)",
                    {.maps = fmt::format("MAP public.t, TARGET {};", clause)}};
    EXPECT_THAT(link.abend_at(fmt::format("{};{}", kLargeRow, kRetag)),
                AllOf(HasSubstr("body"), HasSubstr("REPLICA IDENTITY FULL")))
        << clause;
  }
}

TEST(MissingOldValues, ARowThatAFilterHasLeftBehindIsNotTrusted) {
  const Link link{
      kBodies, kBodies, {.maps = "MAP public.t, TARGET public.t, FILTER (ON UPDATE, @STRLEN (body) < 20000);"}};
  link.carry(kLargeRow + "; UPDATE t SET body = body || body");
  EXPECT_THAT(link.abend_at(kRetag), HasSubstr("RG-1028"));
}

TEST(MissingOldValues, ADeleteByKeySparesARowWhoseKeyOnlyLooksAlike) {
  const Link link{"CREATE TABLE t (id text PRIMARY KEY, k int)",
                  "CREATE EXTENSION citext; CREATE TABLE t (id citext PRIMARY KEY, k int)",
                  {.maps = "MAP public.t, TARGET public.t, WHERE (k = 1);"}};
  link.carry("INSERT INTO t VALUES ('A', 1), ('a', 2), ('b', 1)");
  link.carry("DELETE FROM t WHERE id IN ('a', 'b')");
  EXPECT_EQ(link.target.sql("TABLE t"), "A|1");
}

}  // namespace
}  // namespace redogate::test
