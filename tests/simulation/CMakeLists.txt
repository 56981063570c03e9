# Its own definitions of waiting, randomness, the log and the network come first, and so win over the libraries'.
add_executable(simulator disk.cpp links.cpp main.cpp sqlite_on_disk.cpp stand_ins.cpp two_sites.cpp world.cpp)
set_target_properties(simulator PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} ENABLE_EXPORTS ON)
target_compile_options(simulator PRIVATE -O2)
target_link_libraries(simulator PRIVATE redogate_admin redogate_extract redogate_replicat SQLite::SQLite3 ${CMAKE_DL_LIBS})
target_link_options(simulator PRIVATE LINKER:--allow-multiple-definition)
