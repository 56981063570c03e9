add_library(redogate_replicat STATIC
)
target_link_libraries(redogate_replicat
  PUBLIC redogate_common Boost::headers
  PRIVATE PkgConfig::libpq SQLite::SQLite3)

add_executable(redogate-replicat main.cpp)
target_link_libraries(redogate-replicat PRIVATE redogate_replicat)
