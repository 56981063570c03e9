// The statements that are derived from changed catalog rows.
#include "extract/sources/postgres_wal/ddl/ddl_capture.h"

#include <gmock/gmock.h>

#include "tests/extract/made_up_catalogs.h"

namespace redogate::extract {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr Oid kOrders = 20000;
constexpr Oid kOtherTable = 20010;

// The source begins with public.orders (id int4, amount int4), and captures public.*.
class DerivedStatements : public ::testing::Test {
 protected:
  DerivedStatements() {
    given({pg_class(kOrders, "orders"), pg_attribute(kOrders, 1, "id"), pg_attribute(kOrders, 2, "amount")});
  }

  void given(const std::vector<MadeUpRow>& rows) {
    for (const MadeUpRow& row : rows) put_row(dictionary_, row);
  }
  void put(const std::vector<MadeUpRow>& rows) {
    for (const MadeUpRow& row : rows) {
      capture_.note(row.catalog, row.image(), false, offset_);
      put_row(dictionary_, row);
    }
  }
  void remove(const std::vector<MadeUpRow>& rows) {
    for (const MadeUpRow& row : rows) {
      capture_.note(row.catalog, row.image(), true, offset_);
      dictionary_.remove(row.catalog, row.image());
    }
  }

  // Without their double quotes, to be easier to read.
  std::vector<std::string> statements() {
    capture_.flush(offset_);
    for (std::string& statement : written_) std::erase(statement, '"');
    return std::exchange(written_, {});
  }

  DdlCapture::Output output() {
    const auto write = [this](const Ddl& ddl) {
      if (ddl.effect == DdlEffect::kDefine) return;  // The owner and the privileges.
      written_.push_back(ddl.omitted.empty() ? ddl.statement.render() : "omitted: " + ddl.omitted);
    };
    const auto empty_tables = [this](const auto& tables) {
      for (const auto& [table, ancestors] : tables) written_.push_back("empty " + to_string(table.name));
    };
    return {write, empty_tables};
  }

  Dictionary dictionary_ = small_dictionary();
  TableSelection selection_{.included = {TableRule{.pattern = {NamePattern{"public"}, NamePattern{"*"}}}},
                            .excluded = {}};
  Relations relations_{dictionary_, selection_};
  DdlFilter filter_;
  std::vector<std::string> written_;
  std::uint64_t offset_ = 0;
  DdlCapture capture_{dictionary_, relations_, filter_, output()};
};

TEST_F(DerivedStatements, ANewTableIsCreatedAndThenGetsItsKey) {
  put({pg_class(kOtherTable, "items"),
       pg_attribute(kOtherTable, 1, "id").with("attnotnull", true),
       pg_attribute(kOtherTable, 2, "weight", kFloat4Type),
       pg_class(20011, "items_pkey").with("relkind", "i"),
       {Catalog::kIndex,
        {{"indrelid", kOtherTable},
         {"indexrelid", 20011},
         {"indisunique", true},
         {"indimmediate", true},
         {"indisvalid", true},
         {"indislive", true},
         {"indisprimary", true},
         {"indnkeyatts", 1},
         {"indkey", "1"}}},
       {Catalog::kConstraint,
        {{"conrelid", kOtherTable},
         {"oid", 20012},
         {"conname", "items_pkey"},
         {"contype", "p"},
         {"conindid", 20011}}}});
  EXPECT_THAT(statements(),
              ElementsAre("CREATE TABLE public.items (id pg_catalog.int4 NOT NULL, weight pg_catalog.float4)",
                          "ALTER TABLE public.items ADD CONSTRAINT items_pkey PRIMARY KEY (id)"));
}

TEST_F(DerivedStatements, WhatIsCreatedAndDroppedBetweenTwoRowsLeavesNothing) {
  put({pg_class(kOtherTable, "scratch")});
  remove({pg_class(kOtherTable, "scratch")});
  EXPECT_THAT(statements(), IsEmpty());
}

TEST_F(DerivedStatements, TemporaryTablesAndThoseOutsideTheCaptureLeaveNothing) {
  given({pg_namespace(30000, "private")});
  put({pg_class(kOtherTable, "scratch").with("relpersistence", "t"),
       pg_class(20020, "own").with("relnamespace", 30000)});
  EXPECT_THAT(statements(), IsEmpty());
}

TEST_F(DerivedStatements, TheDictionaryIsLeftAsTheTransactionMadeIt) {
  put({pg_attribute(kOrders, 2, "total")});
  EXPECT_THAT(statements(), ElementsAre("ALTER TABLE public.orders RENAME COLUMN amount TO total"));
  EXPECT_EQ(dictionary_.columns_of(kOrders).at(1).name, "total");
  EXPECT_THAT(statements(), IsEmpty());
}

TEST_F(DerivedStatements, AColumnThatTakesTheNameOfADroppedOneIsANewColumn) {
  put({pg_attribute(kOrders, 2, "........pg.dropped.2........").with("attisdropped", true),
       pg_attribute(kOrders, 3, "amount")});
  EXPECT_THAT(statements(), ElementsAre("ALTER TABLE ONLY public.orders DROP COLUMN amount",
                                        "ALTER TABLE public.orders ADD COLUMN amount pg_catalog.int4"));
}

TEST_F(DerivedStatements, OlderRowsGetANewColumnsValueFromATemporaryDefault) {
  const std::string seven{"c\0\0\0\7", 5};  // MissingValueForm::kCarried
  put({pg_attribute(kOrders, 3, "n").with("atthasmissing", true).with("attmissingval", seven)});
  EXPECT_THAT(statements(), ElementsAre("ALTER TABLE public.orders ADD COLUMN n pg_catalog.int4 DEFAULT '7'",
                                        "ALTER TABLE ONLY public.orders ALTER n DROP DEFAULT"));
}

TEST_F(DerivedStatements, ATableIsDroppedBeforeAnotherTakesItsName) {
  given({pg_class(kOtherTable, "staging")});
  put({pg_class(kOtherTable, "orders")});
  remove({pg_class(kOrders, "orders")});
  EXPECT_THAT(statements(), ElementsAre("DROP TABLE public.orders", "ALTER TABLE public.staging RENAME TO orders"));
}

TEST_F(DerivedStatements, TablesSwapNamesByWayOfParkedOnes) {
  given({pg_class(kOtherTable, "staging")});
  put({pg_class(kOrders, "staging"), pg_class(kOtherTable, "orders")});
  EXPECT_THAT(statements(), ElementsAre("ALTER TABLE public.orders RENAME TO " + parked_name(kOrders),
                                        "ALTER TABLE public.staging RENAME TO " + parked_name(kOtherTable),
                                        "ALTER TABLE public." + parked_name(kOrders) + " RENAME TO staging",
                                        "ALTER TABLE public." + parked_name(kOtherTable) + " RENAME TO orders"));
}

TEST_F(DerivedStatements, ATypeIsCreatedBeforeTheColumnThatUsesItAndALabelGoesInItsPlace) {
  const auto label = [](Oid oid, const char* text, float order) {
    return MadeUpRow{Catalog::kEnum,
                     {{"enumtypid", 20020},
                      {"oid", oid},
                      {"enumlabel", text},
                      {"enumsortorder", std::bit_cast<std::uint32_t>(order)}}};
  };
  put({pg_type(20020, "state").with("typnamespace", kPublicSchema).with("typtype", "e"), label(20021, "new", 1),
       label(20022, "sent", 2), pg_attribute(kOrders, 3, "s", 20020)});
  EXPECT_THAT(statements(), ElementsAre("CREATE TYPE public.state AS ENUM ('new', 'sent')",
                                        "ALTER TABLE public.orders ADD COLUMN s public.state"));
  put({label(20023, "it's paid", 1.5F)});
  EXPECT_THAT(statements(), ElementsAre("ALTER TYPE public.state ADD VALUE 'it''s paid' AFTER 'new'"));
}

TEST_F(DerivedStatements, ADefaultIsWrittenFromItsTreeUnlessItCallsAUsersFunction) {
  given({{Catalog::kFunction,
          {{"oid", 20030}, {"proname", "f"}, {"pronamespace", kPublicSchema}, {"provolatile", "i"}}}});
  const auto default_of = [](Oid oid, int column, const char* tree) {
    return MadeUpRow{Catalog::kDefault, {{"adrelid", kOrders}, {"adnum", column}, {"oid", oid}, {"adbin", tree}}};
  };
  put({default_of(
           20031, 1,
           "{CONST :consttype 23 :consttypmod -1 :constlen 4 :constisnull false :constvalue 4 [ 42 0 0 0 0 0 0 0 ]}"),
       default_of(20032, 2, "{FUNCEXPR :funcid 20030 :funcresulttype 23 :funcvariadic false :funcformat 0 :args <>}")});
  EXPECT_THAT(statements(), ElementsAre("ALTER TABLE ONLY public.orders ALTER id SET DEFAULT '42'::pg_catalog.int4",
                                        ::testing::MatchesRegex("omitted: .*amount.*")));
}

TEST_F(DerivedStatements, ARewrittenTableIsEmptiedBeforeItsColumnChangesItsType) {
  const MadeUpRow transient = pg_class(kOtherTable, "pg_temp_20000").with("relrewrite", kOrders);
  RewriteFinder finder{dictionary_};
  finder.note_row(file_id(0, kOrders), 10);
  finder.note_class(ClassRow{transient.image()});
  finder.note_row(file_id(0, kOtherTable), 50);
  finder.note_row(file_id(0, kOtherTable), 60);
  capture_.begin(700, false, finder.rewrites());

  offset_ = 20;
  put({pg_attribute(kOrders, 2, "amount", kFloat4Type), transient});
  EXPECT_THAT(statements(), ElementsAre("empty public.orders",
                                        "ALTER TABLE public.orders ALTER amount TYPE pg_catalog.float4 USING "
                                        "amount::pg_catalog.text::pg_catalog.float4"));
  EXPECT_FALSE(capture_.is_reloading(kOrders, 10));
  EXPECT_TRUE(capture_.is_reloading(kOrders, 60));
  EXPECT_FALSE(capture_.is_reloading(kOrders, 61));
}

TEST_F(DerivedStatements, ARewriteThatLogsNoRowsEmptiesNothing) {  // As that of CLUSTER or VACUUM FULL.
  const MadeUpRow transient = pg_class(kOtherTable, "pg_temp_20000").with("relrewrite", kOrders);
  RewriteFinder finder{dictionary_};
  finder.note_class(ClassRow{transient.image()});
  capture_.begin(700, false, finder.rewrites());

  put({transient, pg_class(kOrders, "orders").with("relfilenode", kOtherTable)});
  remove({transient});
  EXPECT_THAT(statements(), IsEmpty());
}

}  // namespace
}  // namespace redogate::extract
