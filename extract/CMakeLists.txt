add_library(redogate_extract STATIC
  datum/extension_text.cpp
  datum/jsonb.cpp
  datum/jsonpath.cpp
  datum/ltree.cpp
  datum/output_text.cpp
  datum/postgis.cpp
  datum/row_decoder.cpp
  datum/scalar_text.cpp
  datum/text_search.cpp
  datum/toast.cpp
  datum/wire_form.cpp
  datum/xml_text.cpp
  dictionary/catalog_layout.cpp
  dictionary/catalog_tracker.cpp
  dictionary/catalogs.cpp
  dictionary/dictionary.cpp
  dictionary/page_cache.cpp
  dictionary/relations.cpp
  dictionary/scope_changes.cpp
  dictionary/type_resolver.cpp
  log/archive_source.cpp
  log/decompressor.cpp
  log/log_file.cpp
  log/log_folders.cpp
  log/open_source.cpp
  log/server_files_source.cpp
  log/source_identity.cpp
  log/source_server.cpp
  log/stream_source.cpp
  log/timeline.cpp
  run/checkpoint.cpp
  run/checkpointer.cpp
  run/continuity.cpp
  run/extractor.cpp
  run/long_transactions.cpp
  run/recovery.cpp
  run/retention.cpp
  run/rewind.cpp
  run/send_commands.cpp
  setup/extract_group.cpp
  setup/server_checks.cpp
  setup/start_point.cpp
  setup/table_checks.cpp
  transactions/bounded_recovery.cpp
  transactions/capture.cpp
  transactions/change_queue.cpp
  transactions/chunk_store.cpp
  transactions/image_trimmer.cpp
  transactions/open_transactions.cpp
  transactions/progress.cpp
  transactions/replayer.cpp
  wal/control_event.cpp
  wal/heap_event.cpp
  wal/record.cpp
  wal/record_reader.cpp
  wal/version.cpp
)
target_link_libraries(redogate_extract
  PUBLIC redogate_common Boost::headers
  PRIVATE PkgConfig::lz4 PkgConfig::zstd ZLIB::ZLIB)

add_executable(redogate-extract main.cpp)
target_link_libraries(redogate-extract PRIVATE redogate_extract)
