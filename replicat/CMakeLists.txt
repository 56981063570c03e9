file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(redogate_replicat STATIC ${sources})
compile_by_folder(redogate_replicat)
target_link_libraries(redogate_replicat
  PUBLIC redogate_common Boost::headers
  PRIVATE PkgConfig::libpq SQLite::SQLite3 PkgConfig::rdkafka OpenSSL::Crypto)
set_source_files_properties(targets/kafka/debezium_format.cpp PROPERTIES
  COMPILE_DEFINITIONS REDOGATE_VERSION="${PROJECT_VERSION}")

add_executable(redogate-replicat main.cpp)
target_link_libraries(redogate-replicat PRIVATE redogate_replicat)
