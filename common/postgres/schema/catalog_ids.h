// The OIDs of the system catalogs, for ObjectAddress::catalog. They are the same in every version.
#pragma once

#include <cstdint>

namespace redogate::postgres::catalog {

constexpr std::uint32_t kAccessMethod = 2601;
constexpr std::uint32_t kCast = 2605;
constexpr std::uint32_t kCollation = 3456;
constexpr std::uint32_t kConstraint = 2606;
constexpr std::uint32_t kConversion = 2607;
constexpr std::uint32_t kDefault = 2604;
constexpr std::uint32_t kDefaultPrivileges = 826;
constexpr std::uint32_t kEventTrigger = 3466;
constexpr std::uint32_t kExtension = 3079;
constexpr std::uint32_t kForeignDataWrapper = 2328;
constexpr std::uint32_t kForeignServer = 1417;
constexpr std::uint32_t kLanguage = 2612;
constexpr std::uint32_t kOperator = 2617;
constexpr std::uint32_t kOperatorClass = 2616;
constexpr std::uint32_t kOperatorFamily = 2753;
constexpr std::uint32_t kPolicy = 3256;
constexpr std::uint32_t kRelation = 1259;
constexpr std::uint32_t kRoutine = 1255;
constexpr std::uint32_t kRule = 2618;
constexpr std::uint32_t kSchema = 2615;
constexpr std::uint32_t kStatistics = 3381;
constexpr std::uint32_t kTextSearchConfiguration = 3602;
constexpr std::uint32_t kTextSearchDictionary = 3600;
constexpr std::uint32_t kTextSearchParser = 3601;
constexpr std::uint32_t kTextSearchTemplate = 3764;
constexpr std::uint32_t kTransform = 3576;
constexpr std::uint32_t kTrigger = 2620;
constexpr std::uint32_t kType = 1247;
constexpr std::uint32_t kUserMapping = 1418;

}  // namespace redogate::postgres::catalog
