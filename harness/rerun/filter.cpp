#include "rerun/filter.hpp"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <string_view>

#include "rerun/request.hpp"

namespace gpuwhy::rerun {
namespace {

#ifdef __x86_64__
constexpr unsigned kArchitecture = AUDIT_ARCH_X86_64;
#else
constexpr unsigned kArchitecture = AUDIT_ARCH_AARCH64;
#endif

// These act on the program's own memory, threads and descriptors, or only read. Every descriptor
// that can be written to has passed the supervisor, as none is inherited.
constexpr long kAllowed[] = {
    // Descriptors.
    SYS_read,
    SYS_write,
    SYS_readv,
    SYS_writev,
    SYS_pread64,
    SYS_pwrite64,
    SYS_preadv,
    SYS_pwritev,
    SYS_preadv2,
    SYS_pwritev2,
    SYS_lseek,
    SYS_close,
    SYS_dup,
    SYS_dup3,
    SYS_fcntl,
    SYS_flock,
    SYS_fstat,
    SYS_fstatfs,
    SYS_fsync,
    SYS_fdatasync,
    SYS_sync_file_range,
    SYS_ftruncate,
    SYS_fallocate,
    SYS_fadvise64,
    SYS_readahead,
    SYS_getdents64,
    SYS_sendfile,
    SYS_splice,
    SYS_tee,
    SYS_vmsplice,
    SYS_copy_file_range,
    SYS_pipe2,
    SYS_eventfd2,
    SYS_memfd_create,
    SYS_io_setup,
    SYS_io_destroy,
    SYS_io_submit,
    SYS_io_cancel,
    SYS_io_getevents,
    // Waiting.
    SYS_futex,
    SYS_ppoll,
    SYS_pselect6,
    SYS_epoll_create1,
    SYS_epoll_ctl,
    SYS_epoll_pwait,
    SYS_nanosleep,
    SYS_clock_nanosleep,
    SYS_sched_yield,
    SYS_restart_syscall,
    SYS_inotify_init1,
    SYS_inotify_add_watch,
    SYS_inotify_rm_watch,
    SYS_timerfd_create,
    SYS_timerfd_settime,
    SYS_timerfd_gettime,
    SYS_timer_create,
    SYS_timer_settime,
    SYS_timer_gettime,
    SYS_timer_getoverrun,
    SYS_timer_delete,
    SYS_getitimer,
    SYS_setitimer,
    // Memory.
    SYS_mmap,
    SYS_munmap,
    SYS_mremap,
    SYS_mprotect,
    SYS_madvise,
    SYS_msync,
    SYS_mincore,
    SYS_brk,
    SYS_mlock,
    SYS_mlock2,
    SYS_munlock,
    SYS_mlockall,
    SYS_munlockall,
    SYS_mbind,
    SYS_get_mempolicy,
    SYS_set_mempolicy,
    SYS_membarrier,
    SYS_process_vm_readv,
    // Processes and signals.
    SYS_clone,
    SYS_execve,
    SYS_execveat,
    SYS_exit,
    SYS_exit_group,
    SYS_wait4,
    SYS_waitid,
    SYS_set_tid_address,
    SYS_set_robust_list,
    SYS_rseq,
    SYS_prctl,
    SYS_setsid,
    SYS_setpgid,
    SYS_setrlimit,
    SYS_personality,
    SYS_umask,
    SYS_chdir,
    SYS_fchdir,
    SYS_rt_sigaction,
    SYS_rt_sigprocmask,
    SYS_rt_sigreturn,
    SYS_rt_sigpending,
    SYS_rt_sigtimedwait,
    SYS_rt_sigsuspend,
    SYS_sigaltstack,
    SYS_signalfd4,
    SYS_setuid,
    SYS_setgid,
    SYS_setreuid,
    SYS_setregid,
    SYS_setresuid,
    SYS_setresgid,
    SYS_setgroups,
    // Sockets, once they have an address.
    SYS_socketpair,
    SYS_listen,
    SYS_accept,
    SYS_accept4,
    SYS_shutdown,
    SYS_sendto,
    SYS_sendmsg,
    SYS_sendmmsg,
    SYS_recvfrom,
    SYS_recvmsg,
    SYS_recvmmsg,
    SYS_getsockname,
    SYS_getpeername,
    SYS_getsockopt,
    SYS_setsockopt,
    // Queries.
    SYS_getpid,
    SYS_getppid,
    SYS_gettid,
    SYS_getpgid,
    SYS_getsid,
    SYS_getuid,
    SYS_geteuid,
    SYS_getgid,
    SYS_getegid,
    SYS_getresuid,
    SYS_getresgid,
    SYS_getgroups,
    SYS_capget,
    SYS_getcwd,
    SYS_getcpu,
    SYS_getrandom,
    SYS_getrlimit,
    SYS_getrusage,
    SYS_getpriority,
    SYS_times,
    SYS_uname,
    SYS_sysinfo,
    SYS_statfs,
    SYS_clock_gettime,
    SYS_clock_getres,
    SYS_gettimeofday,
    SYS_getxattr,
    SYS_lgetxattr,
    SYS_fgetxattr,
    SYS_listxattr,
    SYS_llistxattr,
    SYS_flistxattr,
    SYS_sched_getaffinity,
    SYS_sched_getparam,
    SYS_sched_getscheduler,
    SYS_sched_getattr,
    SYS_sched_get_priority_max,
    SYS_sched_get_priority_min,
#ifdef __x86_64__
    SYS_arch_prctl,
    SYS_fork,
    SYS_vfork,
    SYS_dup2,
    SYS_pipe,
    SYS_poll,
    SYS_select,
    SYS_pause,
    SYS_alarm,
    SYS_time,
    SYS_getpgrp,
    SYS_getdents,
    SYS_eventfd,
    SYS_signalfd,
    SYS_inotify_init,
    SYS_epoll_create,
    SYS_epoll_wait,
#endif
};

// These succeed and do nothing. Programs set a file's mode or times, and seldom read them back.
constexpr long kPretended[] = {
    SYS_fchmod,      SYS_fchown,     SYS_fchownat,    SYS_utimensat,    SYS_setxattr,
    SYS_lsetxattr,   SYS_fsetxattr,  SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
    SYS_setpriority, SYS_ioprio_set, SYS_sync,        SYS_syncfs,
#ifdef __x86_64__
    SYS_chown,       SYS_lchown,     SYS_utime,       SYS_utimes,       SYS_futimesat,
#endif
};

constexpr long kOnProcesses[] = {
    SYS_kill,
    SYS_tkill,
    SYS_tgkill,
    SYS_rt_sigqueueinfo,
    SYS_rt_tgsigqueueinfo,
    SYS_prlimit64,
    SYS_sched_setaffinity,
    SYS_sched_setparam,
    SYS_sched_setscheduler,
    SYS_sched_setattr,
    SYS_move_pages,
};

// The type bytes of the ioctls of terminals and pipes ('T') and of the GPU's drivers. File systems
// have ioctls that change a file through a descriptor that is only open for reading.
constexpr std::string_view kIoctlTypes = "TFGHANd";
constexpr unsigned kLastUnifiedMemoryType = 7;
constexpr unsigned kSocketType = 0x89;

class Program {
 public:
  void load(std::size_t offset) {
    add(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<unsigned>(offset)));
  }
  void decide(unsigned action) { add(BPF_STMT(BPF_RET | BPF_K, action)); }
  void decide_if(long value, unsigned action) {
    add(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<unsigned>(value), 0, 1));
    decide(action);
  }
  /// `body` must end in a decision.
  template <class Body>
  void when(long value, Body body) {
    const std::size_t jump = code_.size();
    add(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<unsigned>(value), 0, 0));
    body();
    code_[jump].jf = static_cast<std::uint8_t>(code_.size() - jump - 1);
  }
  void add(sock_filter instruction) { code_.push_back(instruction); }
  sock_fprog compiled() { return {static_cast<unsigned short>(code_.size()), code_.data()}; }

 private:
  std::vector<sock_filter> code_;
};

void filter_ioctl(Program& program, bool private_network) {
  program.load(offsetof(seccomp_data, args[1]));
  program.add(BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 8));
  program.add(BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xff));
  for (const char type : kIoctlTypes) program.decide_if(type, SECCOMP_RET_ALLOW);
  for (unsigned type = 0; type <= kLastUnifiedMemoryType; ++type) {
    program.decide_if(type, SECCOMP_RET_ALLOW);
  }
  if (private_network) program.decide_if(kSocketType, SECCOMP_RET_ALLOW);
  program.decide(SECCOMP_RET_ERRNO | ENOTTY);
}

void filter_calls(Program& program, const std::vector<long>& supervised, bool private_network) {
  program.load(offsetof(seccomp_data, nr));
  program.when(SYS_ioctl, [&] { filter_ioctl(program, private_network); });
  for (const long number : kAllowed) program.decide_if(number, SECCOMP_RET_ALLOW);
  for (const long number : kPretended) program.decide_if(number, SECCOMP_RET_ERRNO | 0);
  for (const long number : supervised) program.decide_if(number, SECCOMP_RET_USER_NOTIF);
  for (const long number : kOnProcesses) {
    program.when(number, [&] {
      program.load(offsetof(seccomp_data, args[0]));
      program.decide_if(0, SECCOMP_RET_ALLOW);  // The caller itself, or its own group.
      program.decide(SECCOMP_RET_USER_NOTIF);
    });
  }
}

}  // namespace

int install_filter(const std::vector<long>& supervised, bool private_network) {
  Program program;
  program.load(offsetof(seccomp_data, arch));
  program.add(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kArchitecture, 1, 0));
  program.decide(SECCOMP_RET_KILL_PROCESS);
  filter_calls(program, supervised, private_network);
  // The C library takes this for an older kernel, and uses the older call in its place.
  program.decide(SECCOMP_RET_ERRNO | ENOSYS);

  const sock_fprog compiled = program.compiled();
  checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
  const auto install = [&](unsigned flags) {
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER | flags,
                   &compiled);
  };
  // From Linux 5.19: a signal does not restart a call that we have already made for the program.
  constexpr unsigned kWaitKillableReceive = 1U << 5;
  const long listener = install(kWaitKillableReceive);
  return static_cast<int>(checked(listener >= 0 ? listener : install(0), "seccomp"));
}

}  // namespace gpuwhy::rerun
