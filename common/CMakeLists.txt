# PostgreSQL's own pglz and float printing, linked statically. Any installed version serves.
file(GLOB postgres_lib_dirs /usr/lib/postgresql/*/lib)
file(GLOB postgres_server_include_dirs /usr/include/postgresql/*/server)
find_library(PGCOMMON_LIBRARY pgcommon_shlib HINTS ${postgres_lib_dirs} REQUIRED)
find_library(PGPORT_LIBRARY pgport_shlib HINTS ${postgres_lib_dirs} REQUIRED)
find_path(PGCOMMON_INCLUDE_DIR common/shortest_dec.h HINTS ${postgres_server_include_dirs} REQUIRED)

add_library(redogate_common STATIC
  base/activity.cpp
  base/background.cpp
  base/byte_reader.cpp
  base/bytes.cpp
  base/cipher.cpp
  base/clock.cpp
  base/crc32c.cpp
  base/error.cpp
  base/file_system.cpp
  base/json_text.cpp
  base/local_file_system.cpp
  base/random_id.cpp
  base/schedule.cpp
  base/sealed.cpp
  base/sql_trace.cpp
  base/text.cpp
  base/waiting.cpp
  change/change_text.cpp
  change/datetime_text.cpp
  change/numeric.cpp
  change/object_change.cpp
  change/partition_bound.cpp
  change/position.cpp
  change/snapshot.cpp
  change/sql_text.cpp
  change/start_filter.cpp
  change/table_definition.cpp
  change/tag.cpp
  change/value_text.cpp
  daemon/answer.cpp
  daemon/command_line.cpp
  daemon/control_socket.cpp
  daemon/credential_store.cpp
  daemon/daemon.cpp
  daemon/discard_file.cpp
  daemon/event_loop.cpp
  daemon/group_lock.cpp
  daemon/home.cpp
  daemon/home_owner.cpp
  daemon/log.cpp
  daemon/outage.cpp
  daemon/patient_file_system.cpp
  daemon/published_tables.cpp
  daemon/ready_settings.cpp
  daemon/reporter.cpp
  daemon/requests.cpp
  daemon/run_daemon.cpp
  daemon/safe_json.cpp
  daemon/site_settings.cpp
  daemon/statistics.cpp
  daemon/status.cpp
  daemon/supervisor.cpp
  mapping/column_layout.cpp
  mapping/date_format.cpp
  mapping/ddl_filter.cpp
  mapping/decimal.cpp
  mapping/feed_rows.cpp
  mapping/formula.cpp
  mapping/image_trimmer.cpp
  mapping/logic_functions.cpp
  mapping/name_pattern.cpp
  mapping/record_functions.cpp
  mapping/row_mapper.cpp
  mapping/rules.cpp
  mapping/text_functions.cpp
  net/network.cpp
  net/pump_protocol.cpp
  params/clauses.cpp
  params/encoding.cpp
  params/error_clauses.cpp
  params/expression.cpp
  params/extract_parameters.cpp
  params/feed_clauses.cpp
  params/macros.cpp
  params/manager_parameters.cpp
  params/mapping_parameters.cpp
  params/object_parameters.cpp
  params/parser.cpp
  params/pump_parameters.cpp
  params/replicat_parameters.cpp
  params/scanner.cpp
  params/secrets.cpp
  params/shared_parameters.cpp
  params/splitter.cpp
  params/statement.cpp
  params/syntax.cpp
  params/text_stream.cpp
  postgres/connection.cpp
  postgres/replication_stream.cpp
  postgres/rights.cpp
  postgres/server_routines.cpp
  postgres/tables.cpp
  postgres/tracer.cpp
  trail/block_reader.cpp
  trail/format.cpp
  trail/load_files.cpp
  trail/object_format.cpp
  trail/output.cpp
  trail/reader.cpp
  trail/writer.cpp
)
target_include_directories(redogate_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(redogate_common
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE Boost::program_options spdlog::spdlog yaml-cpp PkgConfig::libpq PkgConfig::isal PkgConfig::systemd OpenSSL::SSL PkgConfig::zstd
          ${PGCOMMON_LIBRARY} ${PGPORT_LIBRARY})
set_source_files_properties(postgres/server_routines.cpp PROPERTIES COMPILE_OPTIONS "-isystem;${PGCOMMON_INCLUDE_DIR}")
set_source_files_properties(daemon/command_line.cpp PROPERTIES COMPILE_DEFINITIONS REDOGATE_VERSION="${PROJECT_VERSION}")
