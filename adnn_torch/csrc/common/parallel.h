// Runs numbered tasks on a few threads, each with a workspace of its own.
//
//   parallel_for(n, workers, [&] { return Workspace(); }, [&](Workspace& w, size_t i) { ... });
//
// Tasks write to slots of their own, so results do not depend on the number of threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace adnn {

struct Workers {
  int threads = 1;
  // Called now and then on the calling thread with the share of tasks begun. It cancels by
  // throwing.
  std::function<void(double)> poll;
};

template <class MakeWorkspace, class Task>
void parallel_for(size_t tasks, const Workers& workers, MakeWorkspace make_workspace, Task task) {
  using Clock = std::chrono::steady_clock;
  constexpr auto kPollInterval = std::chrono::milliseconds(100);
  std::atomic<size_t> next{0};
  std::exception_ptr failure;
  std::mutex failure_mutex;

  auto work = [&](bool polls) {
    try {
      auto workspace = make_workspace();
      auto last_poll = Clock::now();
      for (size_t i; (i = next++) < tasks;) {
        task(workspace, i);
        if (polls && Clock::now() - last_poll > kPollInterval) {
          workers.poll(double(i + 1) / tasks);
          last_poll = Clock::now();
        }
      }
    } catch (...) {
      next = tasks;
      const std::lock_guard<std::mutex> lock(failure_mutex);
      if (!failure) failure = std::current_exception();
    }
  };

  std::vector<std::thread> helpers;
  try {
    while (helpers.size() + 1 < std::min<size_t>(std::max(workers.threads, 1), tasks)) {
      helpers.emplace_back(work, false);
    }
  } catch (const std::system_error&) {
    // The system has no more threads to give: those that started share the work.
  }
  work(bool(workers.poll));
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace adnn
