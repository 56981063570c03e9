# -DSANITIZE=address gives ASan, UBSan and the fuzzers in one build; -DSANITIZE=thread gives TSan. Both need clang.
set(SANITIZE "" CACHE STRING "address, thread or nothing")

if(SANITIZE STREQUAL "address")
  # The library's assertions see an index past a view's end that is still inside its buffer.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
elseif(SANITIZE STREQUAL "thread")
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
  add_library(c11_threads SHARED tests/support/c11_threads.cpp)
  target_compile_options(c11_threads PRIVATE -fno-sanitize=all)
  link_libraries(c11_threads)
elseif(SANITIZE)
  message(FATAL_ERROR "SANITIZE is address or thread, not ${SANITIZE}")
endif()

if(SANITIZE)
  set(CMAKE_CXX_FLAGS_RELWITHDEBINFO "-O1 -gline-tables-only -fno-omit-frame-pointer")
  add_compile_options(-Wno-deprecated-declarations)  # clang finds one in the std::stable_sort of g++ 12.
endif()
