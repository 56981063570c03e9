# Most of a file's compile time goes into the standard headers, so the files of one folder are compiled as one.
# Private names therefore have to be unique within a folder. -DUNITY=OFF compiles each file by itself.
option(UNITY "Compile the files of a folder together" ON)

# The files named after APART are left out of their folder's unit.
function(compile_by_folder target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" APART)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    cmake_path(GET path PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    # A large folder makes several units, so that an edit costs less.
    list(APPEND seen_in_${group} ${source})
    list(LENGTH seen_in_${group} count)
    math(EXPR unit "(${count} - 1) / 14")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group}_${unit})
  endforeach()
  if(arg_APART)
    set_source_files_properties(${arg_APART} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()
