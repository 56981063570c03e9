// The one-letter codes in the catalogs. Each namespace has the name of the column that holds them.
#pragma once

namespace redogate::extract {

namespace relkind {
inline constexpr char kTable = 'r';             // RELKIND_RELATION
inline constexpr char kPartitionedTable = 'p';  // RELKIND_PARTITIONED_TABLE
inline constexpr char kToast = 't';             // RELKIND_TOASTVALUE
inline constexpr char kSequence = 'S';          // RELKIND_SEQUENCE
inline constexpr char kIndex = 'i';             // RELKIND_INDEX
inline constexpr char kPartitionedIndex = 'I';  // RELKIND_PARTITIONED_INDEX
inline constexpr char kView = 'v';              // RELKIND_VIEW
inline constexpr char kMaterializedView = 'm';  // RELKIND_MATVIEW
inline constexpr char kForeignTable = 'f';      // RELKIND_FOREIGN_TABLE
inline constexpr char kComposite = 'c';         // RELKIND_COMPOSITE_TYPE
}  // namespace relkind

namespace relpersistence {
inline constexpr char kPermanent = 'p';  // RELPERSISTENCE_PERMANENT
inline constexpr char kUnlogged = 'u';   // RELPERSISTENCE_UNLOGGED
inline constexpr char kTemporary = 't';  // RELPERSISTENCE_TEMP
}  // namespace relpersistence

namespace relreplident {
inline constexpr char kDefault = 'd';  // REPLICA_IDENTITY_DEFAULT
inline constexpr char kIndex = 'i';    // REPLICA_IDENTITY_INDEX
inline constexpr char kFull = 'f';     // REPLICA_IDENTITY_FULL
}  // namespace relreplident

namespace attgenerated {
inline constexpr char kStored = 's';   // ATTRIBUTE_GENERATED_STORED
inline constexpr char kVirtual = 'v';  // ATTRIBUTE_GENERATED_VIRTUAL
}  // namespace attgenerated

namespace attidentity {
inline constexpr char kAlways = 'a';  // ATTRIBUTE_IDENTITY_ALWAYS
}  // namespace attidentity

namespace typtype {
inline constexpr char kBase = 'b';        // TYPTYPE_BASE
inline constexpr char kComposite = 'c';   // TYPTYPE_COMPOSITE
inline constexpr char kDomain = 'd';      // TYPTYPE_DOMAIN
inline constexpr char kEnum = 'e';        // TYPTYPE_ENUM
inline constexpr char kRange = 'r';       // TYPTYPE_RANGE
inline constexpr char kMultirange = 'm';  // TYPTYPE_MULTIRANGE
inline constexpr char kPseudo = 'p';      // TYPTYPE_PSEUDO, as a shell type has it.
}  // namespace typtype

namespace contype {
inline constexpr char kCheck = 'c';       // CONSTRAINT_CHECK
inline constexpr char kNotNull = 'n';     // CONSTRAINT_NOTNULL
inline constexpr char kForeignKey = 'f';  // CONSTRAINT_FOREIGN
inline constexpr char kExclusion = 'x';   // CONSTRAINT_EXCLUSION
}  // namespace contype

namespace confmatchtype {
inline constexpr char kFull = 'f';  // FKCONSTR_MATCH_FULL
}  // namespace confmatchtype

namespace deptype {
inline constexpr char kAuto = 'a';       // DEPENDENCY_AUTO
inline constexpr char kInternal = 'i';   // DEPENDENCY_INTERNAL
inline constexpr char kExtension = 'e';  // DEPENDENCY_EXTENSION
}  // namespace deptype

}  // namespace redogate::extract
