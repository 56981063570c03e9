#include "extract/sources/postgres_wal/dictionary/catalogs.h"

#include <algorithm>

#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"
#include "extract/sources/postgres_wal/dictionary/field_reader.h"

namespace redogate::extract {
namespace {

constexpr bool kOneKeyField = false;
constexpr bool kTwoKeyFields = true;

// Each list is in the order in which its row's constructor reads.
constexpr std::array<CatalogDescription, kCatalogs.size()> kDescriptions{{
    {1259, "pg_class", kOneKeyField,
     "oid relname relnamespace relfilenode reltablespace reltoastrelid relrewrite reltype reloftype relam relkind "
     "relpersistence relreplident relispartition relrowsecurity relpartbound"},
    {1249, "pg_attribute", kTwoKeyFields,
     "attrelid attnum attname atttypid atttypmod attlen attalign attcollation attnotnull attisdropped attgenerated "
     "attidentity attislocal attinhcount atthasmissing attmissingval"},
    {1247, "pg_type", kOneKeyField,
     "oid typname typnamespace typtype typcategory typlen typalign typdelim typelem typrelid typbasetype typtypmod "
     "typcollation typnotnull typdefaultbin"},
    {2615, "pg_namespace", kOneKeyField, "oid nspname"},
    {2610, "pg_index", kTwoKeyFields,
     "indrelid indexrelid indisunique indimmediate indisvalid indislive indisprimary indisreplident "
     "indnullsnotdistinct? indnkeyatts indkey indclass indcollation indoption indexprs indpred"},
    {2611, "pg_inherits", kTwoKeyFields, "inhrelid inhparent inhseqno"},
    {3501, "pg_enum", kTwoKeyFields, "enumtypid oid enumlabel enumsortorder"},
    {3541, "pg_range", kOneKeyField, "rngtypid rngmultitypid rngsubtype rngsubopc rngcollation rngcanonical"},
    {2606, "pg_constraint", kTwoKeyFields,
     "conrelid oid conname contypid contype condeferrable condeferred convalidated conenforced? conperiod? "
     "connoinherit coninhcount conparentid conindid confrelid confupdtype confdeltype confmatchtype conkey confkey "
     "confdelsetcols? conexclop conbin"},
    {2604, "pg_attrdef", kTwoKeyFields, "adrelid adnum oid adbin"},
    {2224, "pg_sequence", kOneKeyField, "seqrelid seqtypid seqstart seqincrement seqmin seqmax seqcache seqcycle"},
    {2608, "pg_depend", kTwoKeyFields, "objid refobjid classid refclassid refobjsubid deptype"},
    {3350, "pg_partitioned_table", kOneKeyField, "partrelid partstrat partattrs partclass partcollation partexprs"},
    {2620, "pg_trigger", kTwoKeyFields, "tgrelid oid tgname tgisinternal tgparentid"},
    {3256, "pg_policy", kTwoKeyFields, "polrelid oid polname"},
    {2618, "pg_rewrite", kTwoKeyFields, "ev_class oid rulename"},
    {3079, "pg_extension", kOneKeyField, "oid extname extnamespace extconfig"},
    {1255, "pg_proc", kOneKeyField, "oid proname pronamespace provolatile proargtypes"},
    {2617, "pg_operator", kOneKeyField, "oid oprname oprnamespace oprleft oprright"},
    {2616, "pg_opclass", kOneKeyField, "oid opcname opcnamespace opcdefault opcmethod"},
    {2601, "pg_am", kOneKeyField, "oid amname"},
    {3456, "pg_collation", kOneKeyField, "oid collname collnamespace"},
    {3602, "pg_ts_config", kOneKeyField, "oid cfgname cfgnamespace"},
    {3600, "pg_ts_dict", kOneKeyField, "oid dictname dictnamespace"},
    {1260, "pg_authid", kOneKeyField, "oid rolname"},
    {2995, "pg_largeobject_metadata", kOneKeyField, "oid"},
    {2613, "pg_largeobject", kTwoKeyFields, "loid pageno data"},
}};

}  // namespace

FieldForm form_of_field(Oid type) {
  enum : Oid {
    kInt2Vector = 22,
    kOidVector = 30,
    kNodeTree = 194,
    kInt2Array = 1005,
    kOidArray = 1028,
    kAnyArray = 2277
  };
  switch (type) {
    case kInt2Vector:
    case kOidVector:
    case kInt2Array:
    case kOidArray: return FieldForm::kNumbers;
    case kNodeTree: return FieldForm::kTree;
    case kAnyArray: return FieldForm::kMissingValue;
    default: return FieldForm::kScalar;
  }
}

std::vector<CatalogField> CatalogDescription::fields() const {
  std::vector<CatalogField> found;
  for (std::string_view rest = field_list; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    found.push_back({word.substr(0, word.find('?')), word.ends_with('?')});
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return found;
}

const CatalogDescription& describe(Catalog catalog) { return kDescriptions.at(static_cast<std::size_t>(catalog)); }

std::optional<Catalog> catalog_with_oid(Oid oid) {
  for (const Catalog catalog : kCatalogs) {
    if (describe(catalog).oid == oid) return catalog;
  }
  return std::nullopt;
}

Catalog read_catalog(ByteReader& reader) {
  const auto index = reader.read<std::uint8_t>("a catalog");
  if (index >= kCatalogs.size()) throw Malformed{"a catalog is unknown"};
  return kCatalogs[index];
}

std::uint64_t row_key(Catalog catalog, Bytes row) {
  FieldReader fields{row};
  const Oid first = fields.oid();
  return row_key(first, describe(catalog).two_key_fields ? fields.oid() : 0);
}

bool is_worth_keeping(Catalog catalog, Bytes row) {
  switch (catalog) {
    case Catalog::kAttribute: return AttributeRow{row}.number > 0;
    case Catalog::kTrigger: return !AttachmentRow{row}.derived;
    case Catalog::kDependency: {
      const DependencyRow dependency{row};
      return dependency.is_on_column() || dependency.is_part_of_another();
    }
    default: return true;
  }
}

}  // namespace redogate::extract
