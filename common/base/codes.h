#pragma once

namespace redogate {

// Printed as RG-1201. Scripts may rely on a number, so none is ever reused. docs/messages.md lists them all.
enum class Code {
  // Processes, files and connections
  kStarted = 1001,
  kStopped = 1002,
  kUsage = 1003,
  kParameter = 1004,
  kSiteSettings = 1005,
  kUnknownGroup = 1006,
  kGroupRunning = 1007,
  kFileAccess = 1008,
  kDiskFull = 1009,
  kCheckpointDamaged = 1010,
  kNewerFormat = 1011,
  kConnectionLost = 1012,
  kConnectionRefused = 1013,
  kConnected = 1014,
  kSqlFailed = 1015,
  kCommand = 1016,
  kInternal = 1017,
  kParameterWarning = 1018,
  kOutageOver = 1019,
  kStatistics = 1020,
  kCredentials = 1021,
  kCommandGiven = 1022,
  kRepositioned = 1023,
  kTruncateIgnored = 1024,

  // The source and its log
  kSourceUnfit = 1101,
  kSourceWarning = 1102,
  kOtherCluster = 1103,
  kWalMissing = 1104,
  kWalDamaged = 1105,
  kWalSettingLowered = 1106,
  kDatabaseGone = 1107,
  kTypeUnsupported = 1108,
  kNoRowIdentity = 1109,
  kTableRewritten = 1110,
  kRecovery = 1111,
  kTransactionsCutOff = 1112,
  kTimeline = 1113,
  kScopeChanged = 1114,
  kWalIncomplete = 1115,
  kSpillDamaged = 1116,
  kBoundedRecoveryUnusable = 1117,
  kLongTransaction = 1118,
  kTransactionOverridden = 1119,
  kLogRetention = 1120,
  kLogDiverged = 1121,
  kCacheFull = 1122,

  // Trails
  kTrailDamaged = 1201,
  kTrailMissing = 1202,
  kTrailMismatch = 1203,
  kTrailCutBack = 1204,
  kTrailUnfinished = 1205,
  kRowTooLarge = 1206,

  // The target
  kTableMapped = 1301,
  kTableSkipped = 1302,
  kTableCreated = 1303,
  kTargetTableMissing = 1304,
  kTargetColumnMissing = 1305,
  kTargetUnfit = 1306,
  kDuplicateKey = 1307,
  kRowNotFound = 1308,
  kChangeRefused = 1309,
  kOldRowNotLogged = 1310,
  kCollision = 1311,
  kValuesLacking = 1312,
  kDiscardFileRolled = 1313,
  kSecondWriter = 1314,
  kTargetCheckpoint = 1315,
  kApplyPosition = 1316,
  kTargetBusy = 1318,
  kMapWarning = 1319,

  // The manager
  kGroupStarted = 1401,
  kGroupGivenUp = 1402,
  kTrailPurged = 1403,
  kLag = 1404,
  kGroupState = 1405,
  kMetrics = 1406,
};

}  // namespace redogate
