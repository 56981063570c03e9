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
     "relpersistence relreplident relispartition relrowsecurity relpartbound relowner | relacl relforcerowsecurity "
     "relispopulated reloptions"},
    {1249, "pg_attribute", kTwoKeyFields,
     "attrelid attnum attname atttypid atttypmod attlen attalign attcollation attnotnull attisdropped attgenerated "
     "attidentity attislocal attinhcount atthasmissing attmissingval | attacl attstattarget attstorage attcompression "
     "attoptions attfdwoptions"},
    {1247, "pg_type", kOneKeyField,
     "oid typname typnamespace typtype typcategory typlen typalign typdelim typelem typrelid typbasetype typtypmod "
     "typcollation typnotnull typdefaultbin typowner typstorage | typacl"},
    {2615, "pg_namespace", kOneKeyField, "oid nspname | nspowner nspacl"},
    {2610, "pg_index", kTwoKeyFields,
     "indrelid indexrelid indisunique indimmediate indisvalid indislive indisprimary indisreplident "
     "indnullsnotdistinct? indnkeyatts indkey indclass indcollation indoption indexprs indpred | indisclustered"},
    {2611, "pg_inherits", kTwoKeyFields, "inhrelid inhparent inhseqno"},
    {3501, "pg_enum", kTwoKeyFields, "enumtypid oid enumlabel enumsortorder"},
    {3541, "pg_range", kOneKeyField,
     "rngtypid rngmultitypid rngsubtype rngsubopc rngcollation rngcanonical | rngsubdiff"},
    {2606, "pg_constraint", kTwoKeyFields,
     "conrelid oid conname contypid contype condeferrable condeferred convalidated conenforced? conperiod? "
     "connoinherit coninhcount conparentid conindid confrelid confupdtype confdeltype confmatchtype conkey confkey "
     "confdelsetcols? conexclop conbin | xmin"},
    {2604, "pg_attrdef", kTwoKeyFields, "adrelid adnum oid adbin"},
    {2224, "pg_sequence", kOneKeyField, "seqrelid seqtypid seqstart seqincrement seqmin seqmax seqcache seqcycle"},
    {2608, "pg_depend", kTwoKeyFields, "objid refobjid classid refclassid refobjsubid deptype"},
    {3350, "pg_partitioned_table", kOneKeyField, "partrelid partstrat partattrs partclass partcollation partexprs"},
    {2620, "pg_trigger", kTwoKeyFields, "tgrelid oid tgname tgisinternal tgparentid tgenabled | tgfoid xmin"},
    {3256, "pg_policy", kTwoKeyFields, "polrelid oid polname | polpermissive xmin"},
    {2618, "pg_rewrite", kTwoKeyFields, "ev_class oid rulename ev_enabled | xmin"},
    {3079, "pg_extension", kOneKeyField, "oid extname extnamespace extconfig | extversion"},
    {1255, "pg_proc", kOneKeyField,
     "oid proname pronamespace provolatile proargtypes | proowner proacl prosrc prosqlbody xmin"},
    {2617, "pg_operator", kOneKeyField, "oid oprname oprnamespace oprleft oprright | xmin"},
    {2616, "pg_opclass", kOneKeyField, "oid opcname opcnamespace opcdefault opcmethod | xmin"},
    {2601, "pg_am", kOneKeyField, "oid amname"},
    {3456, "pg_collation", kOneKeyField,
     "oid collname collnamespace | collowner collprovider collisdeterministic collcollate collctype colliculocale? "
     "colllocale? collicurules?"},
    {3602, "pg_ts_config", kOneKeyField, "oid cfgname cfgnamespace | xmin"},
    {3600, "pg_ts_dict", kOneKeyField, "oid dictname dictnamespace | xmin"},
    {1260, "pg_authid", kOneKeyField, "oid rolname"},
    {2995, "pg_largeobject_metadata", kOneKeyField, "oid | lomowner lomacl"},
    {2613, "pg_largeobject", kTwoKeyFields, "loid pageno data"},
    {2753, "pg_opfamily", kOneKeyField, "oid opfname opfnamespace opfmethod | xmin"},
    {2605, "pg_cast", kOneKeyField, "oid castsource casttarget"},
    {2607, "pg_conversion", kOneKeyField, "oid conname connamespace | xmin"},
    {3381, "pg_statistic_ext", kOneKeyField, "oid stxname stxnamespace stxrelid | xmin"},
    {3601, "pg_ts_parser", kOneKeyField, "oid prsname prsnamespace"},
    {3764, "pg_ts_template", kOneKeyField, "oid tmplname tmplnamespace"},
    {2328, "pg_foreign_data_wrapper", kOneKeyField, "oid fdwname | xmin"},
    {1417, "pg_foreign_server", kOneKeyField, "oid srvname | xmin"},
    {1418, "pg_user_mapping", kOneKeyField, "oid umuser umserver | xmin"},
    {3466, "pg_event_trigger", kOneKeyField, "oid evtname | xmin"},
    {2612, "pg_language", kOneKeyField, "oid lanname | xmin"},
    {3576, "pg_transform", kOneKeyField, "oid trftype trflang | xmin"},
    {826, "pg_default_acl", kOneKeyField, "oid defaclrole defaclnamespace defaclobjtype | defaclacl"},
    {2609, "pg_description", kTwoKeyFields, "objoid classoid description"},
    {3596, "pg_seclabel", kTwoKeyFields, "objoid classoid"},
    {2602, "pg_amop", kOneKeyField, "amopfamily"},
    {2603, "pg_amproc", kOneKeyField, "amprocfamily"},
    {3603, "pg_ts_config_map", kOneKeyField, "mapcfg"},
    {3118, "pg_foreign_table", kOneKeyField, "ftrelid"},
    {0, "owed definitions", kTwoKeyFields, "objid classid table lacks"},
}};

std::vector<CatalogField> split_fields(std::string_view rest) {
  std::vector<CatalogField> found;
  for (bool only_from_log = false; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    only_from_log |= word == "|";
    if (word != "|") found.push_back({word.substr(0, word.find('?')), word.ends_with('?'), only_from_log});
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return found;
}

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

const std::vector<CatalogField>& CatalogDescription::fields() const {
  static const auto all = [] {
    std::array<std::vector<CatalogField>, kCatalogs.size()> lists;
    for (std::size_t index = 0; index < lists.size(); ++index)
      lists[index] = split_fields(kDescriptions[index].field_list);
    return lists;
  }();
  return all.at(static_cast<std::size_t>(this - kDescriptions.data()));
}

const CatalogDescription& describe(Catalog catalog) { return kDescriptions.at(static_cast<std::size_t>(catalog)); }

std::optional<Catalog> catalog_with_oid(Oid oid) {
  for (const Catalog catalog : kCatalogs) {
    if (describe(catalog).oid == oid && catalog != Catalog::kOwed) return catalog;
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
    case Catalog::kTrigger:  // A partition's copy of one can be enabled by itself.
      return !AttachmentRow{row}.derived || (number_in_field(catalog, row, "tgparentid") != 0 &&
                                             !AttachmentRow{row}.name.starts_with("RI_ConstraintTrigger_"));
    case Catalog::kDependency: {
      const DependencyRow dependency{row};
      return dependency.is_on_column() || dependency.is_part_of_another();
    }
    default: return true;
  }
}

Value field_of(Catalog catalog, Bytes row, std::string_view name) {
  FieldReader values{row};
  for (const CatalogField& field : describe(catalog).fields()) {
    const Value value = values.value();
    if (field.name == name) return value;
  }
  return {};
}

Oid number_in_field(Catalog catalog, Bytes row, std::string_view name) {
  Oid number = 0;
  for (const char byte : field_of(catalog, row, name).bytes) number = number << 8 | static_cast<std::uint8_t>(byte);
  return number;
}

bool has_all_fields(Catalog catalog, Bytes row) {
  return field_of(catalog, row, describe(catalog).fields().back().name).known();
}

std::string with_remaining_fields(Bytes row, Bytes whole_row) {
  ByteBuffer out;
  FieldReader own{row};
  FieldReader whole{whole_row};
  for (Value value = whole.value(); value.known(); value = whole.value()) {
    const Value kept = own.value();
    put_value(out, kept.known() ? kept : value);
  }
  return std::string{out.view()};
}

}  // namespace redogate::extract
