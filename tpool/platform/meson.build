# Everything that needs more than GLib and C11. Each feature has a fallback, and -Dportable=true
# takes all the fallbacks. A feature is there if its program links.
features = {
  'HAVE_BUILTINS': '''
    int main (int argc, char **argv) {
      __builtin_prefetch (argv, 1);
      __asm__ __volatile__ ("" ::: "memory");
      return __builtin_ctzll (argc) + __builtin_popcountll (argc);
    }''',
  'HAVE_COARSE_CLOCK': '''
    #include <time.h>
    int main (void) { struct timespec t; return clock_gettime (CLOCK_MONOTONIC_COARSE, &t); }''',
  'HAVE_DLADDR': '''
    #include <dlfcn.h>
    int main (void) { Dl_info info; return dladdr (dlopen (0, RTLD_NOLOAD), &info); }''',
  'HAVE_FORK': '''
    #include <pthread.h>
    #include <unistd.h>
    int main (void) { return pthread_atfork (0, 0, 0) + fork (); }''',
  'HAVE_LINUX_PROCESSES': '''
    #include <fcntl.h>
    #include <sys/mman.h>
    #include <sys/prctl.h>
    int main (void) { return fcntl (memfd_create ("", 0), F_SETSIG, prctl (PR_SET_PDEATHSIG)); }''',
  'HAVE_LINUX_THREADS': '''
    #include <sched.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int main (void) {
      cpu_set_t set;
      return sched_getaffinity (gettid (), sizeof set, &set) + SCHED_IDLE + SYS_ioprio_get;
    }''',
  'HAVE_MMAP': '''
    #include <sys/mman.h>
    int main (void) {
      return madvise (mmap (0, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, MADV_DONTNEED);
    }''',
  'HAVE_PTHREAD_CLEANUP': '''
    #include <pthread.h>
    int main (void) { pthread_cleanup_push (0, 0); pthread_cleanup_pop (0); return 0; }''',
  'HAVE_UNIX_PROCESSES': '''
    #include <signal.h>
    #include <sys/socket.h>
    #include <sys/wait.h>
    int main (void) { return socketpair (0, 0, 0, 0) + kill (0, 0) + waitpid (0, 0, 0); }''',
  'HAVE_WEAK_SYMBOLS': '''
    extern void absent (void) __attribute__ ((weak));
    int main (void) { return absent != 0; }''',
}

platform_config = configuration_data()
foreach name, program : features
  platform_config.set(name,
    not get_option('portable') and cc.links(program,
      name: name,
      args: ['-D_GNU_SOURCE', '-Werror=implicit-function-declaration'],
      dependencies: threads_dep,
    ),
  )
endforeach
configure_file(output: 'tp-config.h', configuration: platform_config)

# Some 32-bit processors have no instructions for 64-bit atomics.
atomics_program = '''
  #include <stdatomic.h>
  atomic_ullong wide;
  atomic_bool narrow;
  int main (void) { return atomic_fetch_add (&wide, 1) + atomic_exchange (&narrow, 1); }'''
atomic_dep = dependency('', required: false)
if not cc.links(atomics_program, name: 'atomics without libatomic')
  atomic_dep = cc.find_library('atomic')
endif
