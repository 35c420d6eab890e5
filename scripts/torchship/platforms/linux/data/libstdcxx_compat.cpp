// The headers of gcc 9 and later call functions that the libstdc++ of manylinux_2_28 (gcc 8's)
// lacks. Linking these definitions ahead of libstdc++ keeps a wheel from needing a newer one.
// Each PART is an object of its own, so that a wheel gets only the parts it calls.

#if PART == 0
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>

namespace std {
void __throw_bad_array_new_length() { throw bad_array_new_length(); }

void __glibcxx_assert_fail(const char* file, int line, const char* function,
                           const char* condition) noexcept {
  fprintf(stderr, "%s:%d: %s: Assertion '%s' failed.\n", file, line, function, condition);
  abort();
}
}  // namespace std

extern "C" void* __cxa_begin_catch(void*) noexcept;

extern "C" void __cxa_call_terminate(void* exception) noexcept {
  if (exception) __cxa_begin_catch(exception);
  std::terminate();
}

// The library keeps this private, and the part of it that holds exception_ptr calls it.
namespace __cxxabiv1 {
void __terminate(std::terminate_handler handler) noexcept {
  try {
    handler();
  } catch (...) {
  }
  abort();
}
}  // namespace __cxxabiv1

#elif PART == 1
#include <ios>

// <iostream> now refers to this marker, and trusts the library to have set up the streams.
// An older library leaves that to its callers.
namespace std {
void ios_base_library_init() {}
}  // namespace std

static std::ios_base::Init streams __attribute__((init_priority(101)));

#elif PART == 2
#include <sstream>
#include <string>

#if _GLIBCXX_RELEASE >= 9
template std::basic_stringbuf<char>::basic_stringbuf();
template std::basic_stringstream<char>::basic_stringstream();
template std::basic_istringstream<char>::basic_istringstream();
template std::basic_ostringstream<char>::basic_ostringstream();
#endif
#if _GLIBCXX_RELEASE >= 11
template void std::string::reserve();
#endif
#if _GLIBCXX_RELEASE >= 11 && _GLIBCXX_USE_CXX11_ABI
template std::string std::basic_stringbuf<char>::str() const&;
template std::string std::basic_stringstream<char>::str() const&;
template std::string std::basic_istringstream<char>::str() const&;
template std::string std::basic_ostringstream<char>::str() const&;
template std::string std::basic_stringbuf<char>::str() &&;
template std::string std::basic_stringstream<char>::str() &&;
template std::string std::basic_ostringstream<char>::str() &&;
#endif
#if _GLIBCXX_RELEASE >= 13 && _GLIBCXX_USE_CXX11_ABI
template void std::string::_M_replace_cold(char*, size_t, const char*, size_t, size_t);
#endif
#endif
