# PostgreSQL's own pglz and float printing, linked statically. Any installed version serves.
file(GLOB postgres_lib_dirs /usr/lib/postgresql/*/lib)
file(GLOB postgres_server_include_dirs /usr/include/postgresql/*/server)
find_library(PGCOMMON_LIBRARY pgcommon_shlib HINTS ${postgres_lib_dirs} REQUIRED)
find_library(PGPORT_LIBRARY pgport_shlib HINTS ${postgres_lib_dirs} REQUIRED)
find_path(PGCOMMON_INCLUDE_DIR common/shortest_dec.h HINTS ${postgres_server_include_dirs} REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(redogate_common STATIC ${sources})
target_include_directories(redogate_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(redogate_common
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE Boost::program_options spdlog::spdlog yaml-cpp PkgConfig::libpq PkgConfig::mariadb PkgConfig::isal PkgConfig::systemd OpenSSL::SSL PkgConfig::zstd
          ${PGCOMMON_LIBRARY} ${PGPORT_LIBRARY})
set_source_files_properties(change/float_text.cpp postgres/server_routines.cpp
  PROPERTIES COMPILE_OPTIONS "-isystem;${PGCOMMON_INCLUDE_DIR}")
set_source_files_properties(daemon/command_line.cpp PROPERTIES COMPILE_DEFINITIONS REDOGATE_VERSION="${PROJECT_VERSION}")

# The simulator replaces functions of these, so their callers must not inline them.
compile_by_folder(redogate_common APART base/background.cpp base/random_id.cpp base/waiting.cpp
  daemon/log.cpp net/network.cpp)
