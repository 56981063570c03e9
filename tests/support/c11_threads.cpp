// For TSan, which does not see C11's threads and crashes in one. librdkafka uses them, so they become POSIX's here.
#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <memory>

namespace {

// glibc gives each pair of types one layout.
pthread_mutex_t* posix(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* posix(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

int outcome(int error) {
  if (error == ETIMEDOUT) return thrd_timedout;
  return error == 0 ? thrd_success : thrd_error;
}

struct Work {
  thrd_start_t function;
  void* argument;
  int result = 0;
};

void* carry_out(void* given) {
  auto* work = static_cast<Work*>(given);
  work->result = work->function(work->argument);
  return work;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  return outcome(::pthread_create(thread, nullptr, carry_out, new Work{function, argument}));
}

int thrd_join(thrd_t thread, int* result) {
  void* returned = nullptr;
  const int error = ::pthread_join(thread, &returned);
  const std::unique_ptr<Work> work{static_cast<Work*>(returned)};
  if (work && result != nullptr) *result = work->result;
  return outcome(error);
}

void call_once(once_flag* flag, void (*function)()) {
  ::pthread_once(reinterpret_cast<pthread_once_t*>(flag), function);
}

int mtx_init(mtx_t* mutex, int type) {
  pthread_mutexattr_t attributes;
  ::pthread_mutexattr_init(&attributes);
  if ((type & mtx_recursive) != 0) ::pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  return outcome(::pthread_mutex_init(posix(mutex), &attributes));
}

int mtx_lock(mtx_t* mutex) { return outcome(::pthread_mutex_lock(posix(mutex))); }
int mtx_unlock(mtx_t* mutex) { return outcome(::pthread_mutex_unlock(posix(mutex))); }
void mtx_destroy(mtx_t* mutex) { ::pthread_mutex_destroy(posix(mutex)); }

int cnd_init(cnd_t* condition) { return outcome(::pthread_cond_init(posix(condition), nullptr)); }
int cnd_signal(cnd_t* condition) { return outcome(::pthread_cond_signal(posix(condition))); }
int cnd_broadcast(cnd_t* condition) { return outcome(::pthread_cond_broadcast(posix(condition))); }
int cnd_wait(cnd_t* condition, mtx_t* mutex) { return outcome(::pthread_cond_wait(posix(condition), posix(mutex))); }
int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* deadline) {
  return outcome(::pthread_cond_timedwait(posix(condition), posix(mutex), deadline));
}
void cnd_destroy(cnd_t* condition) { ::pthread_cond_destroy(posix(condition)); }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
