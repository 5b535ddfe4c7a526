/* SPDX-License-Identifier: LGPL-2.1-or-later */

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/**
 * The JDK's pools, with the cases, options and answers of harness/bench.h. The first argument is
 * "executor", "cached" or "forkjoin".
 */
public final class Bench {
  /** As in harness/tally.c. Each is allocated by its own thread, and padded against a move. */
  static final class Tally {
    long count, idSum, result;
    long p0, p1, p2, p3, p4, p5, p6, p7, p8, p9, p10, p11, p12;
  }

  static final Queue<Tally> tallies = new ConcurrentLinkedQueue<>();
  static final ThreadLocal<Tally> ownTally = ThreadLocal.withInitial(() -> {
    Tally tally = new Tally();
    tallies.add(tally);
    return tally;
  });
  static final LongAdder dropped = new LongAdder();
  static final Map<String, String> options = new HashMap<>();
  static String kind;
  static int n, spin;
  static long forks;

  static int option(String name, int fallback) {
    return options.containsKey(name) ? Integer.parseInt(options.get(name)) : fallback;
  }

  static void task(int id) {
    Tally tally = ownTally.get();
    long x = id;
    for (int i = 0; i < spin; i++) {
      x ^= x << 13;
      x ^= x >>> 7;
      x ^= x << 17;
    }
    tally.result = x;
    tally.idSum += id;
    tally.count++;
  }

  static long countTasks() {
    return tallies.stream().mapToLong(tally -> tally.count).sum();
  }

  /** The JDK's two discarding policies do not count what they drop, and none of its own blocks. */
  static RejectedExecutionHandler policy() {
    return switch (options.getOrDefault("policy", "abort")) {
      case "caller-runs" -> new ThreadPoolExecutor.CallerRunsPolicy();
      case "discard" -> (task, pool) -> dropped.increment();
      case "discard-oldest" -> (task, pool) -> {
        if (pool.getQueue().poll() != null)
          dropped.increment();
        pool.execute(task);
      };
      case "block" -> (task, pool) -> {
        try {
          pool.getQueue().put(task);
        } catch (InterruptedException e) {
          throw new IllegalStateException(e);
        }
      };
      default -> new ThreadPoolExecutor.AbortPolicy();
    };
  }

  static ExecutorService create() {
    int workers = option("workers", 2), capacity = option("capacity", -1);
    if (kind.equals("forkjoin"))
      return new ForkJoinPool(workers);
    if (kind.equals("cached"))
      return Executors.newCachedThreadPool();
    BlockingQueue<Runnable> queue =
        capacity < 0 ? new LinkedBlockingQueue<>() : new ArrayBlockingQueue<>(capacity);
    return new ThreadPoolExecutor(workers, workers, 0, TimeUnit.SECONDS, queue, policy());
  }

  static void finish(ExecutorService pool) throws InterruptedException {
    pool.shutdown();
    pool.awaitTermination(1, TimeUnit.DAYS);
  }

  static void produce(Executor pool, int first, int last, int step) {
    for (int i = first; i <= last; i += step) {
      int id = i;
      try {
        pool.execute(() -> task(id));
      } catch (RejectedExecutionException e) {
        dropped.increment();
      }
    }
  }

  static void execute(ExecutorService pool) throws InterruptedException {
    int producers = option("producers", 1);
    List<Thread> others = new ArrayList<>();
    for (int i = 2; i <= producers; i++) {
      int first = i;
      others.add(new Thread(() -> produce(pool, first, n, producers)));
    }
    others.forEach(Thread::start);
    produce(pool, 1, n, producers);
    for (Thread other : others)
      other.join();
  }

  static Future<?> submit(ExecutorService pool, int id) {
    return pool.submit(() -> task(id));
  }

  static void submitAll(ExecutorService pool) throws Exception {
    Future<?>[] futures = new Future<?>[n];
    for (int id = 1; id <= n; id++)
      futures[id - 1] = submit(pool, id);
    for (Future<?> future : futures)
      future.get();
  }

  static void roundTrips(ExecutorService pool) throws Exception {
    for (int id = 1; id <= n; id++)
      submit(pool, id).get();
  }

  static void branch(Executor pool, int id) {
    pool.execute(() -> {
      for (int child = 2 * id; child <= Math.min(2 * id + 1, n); child++)
        branch(pool, child);
      task(id);
    });
  }

  static void nested(ExecutorService pool) {
    branch(pool, 1);
    while (countTasks() < n)
      LockSupport.parkNanos(100_000);
  }

  static void bursts(ExecutorService pool) throws InterruptedException {
    int batch = option("batch", 1);
    for (int done = 0; done < n; done += batch) {
      int count = Math.min(batch, n - done);
      CountDownLatch ended = new CountDownLatch(count);
      for (int i = 1; i <= count; i++) {
        int id = done + i;
        pool.execute(() -> {
          task(id);
          ended.countDown();
        });
      }
      ended.await();
    }
  }

  static void shortLived() throws InterruptedException {
    int batch = option("batch", 1);
    for (int done = 0; done < n; done += batch) {
      ExecutorService pool = create();
      produce(pool, done + 1, Math.min(done + batch, n), 1);
      finish(pool);
    }
  }

  static Future<?> waitForBothChildren(ExecutorService pool, int id) {
    return pool.submit(() -> {
      Future<?> left = 2 * id <= n ? waitForBothChildren(pool, 2 * id) : null;
      Future<?> right = 2 * id + 1 <= n ? waitForBothChildren(pool, 2 * id + 1) : null;
      if (left != null)
        left.get();
      if (right != null)
        right.get();
      task(id);
      return null;
    });
  }

  /** The result is a plain field, so that nothing is boxed. */
  static final class Fib extends RecursiveAction {
    final int n;
    long result;

    Fib(int n) {
      this.n = n;
    }

    @Override
    protected void compute() {
      if (n < 2) {
        result = n;
        return;
      }
      Fib a = new Fib(n - 1), b = new Fib(n - 2);
      b.fork();
      a.compute();
      b.join();
      result = a.result + b.result;
    }
  }

  static void fib(ForkJoinPool pool) {
    long expected = 0, next = 1;
    for (int i = 0; i < n; i++) {
      next += expected;
      expected = next - expected;
    }
    for (int i = 0; i < option("loops", 1); i++) {
      Fib call = new Fib(n);
      pool.invoke(call);
      if (call.result != expected)
        throw new IllegalStateException("the result is wrong");
    }
    forks = (next - 1) * option("loops", 1);
  }

  static void run(String name) throws Exception {
    ExecutorService pool = create();
    switch (name) {
      case "execute" -> execute(pool);
      case "submit" -> submitAll(pool);
      case "round-trip" -> roundTrips(pool);
      case "nested" -> nested(pool);
      case "bursts" -> bursts(pool);
      case "short-lived" -> shortLived();
      case "child-waits" -> pool.submit(() -> {
        roundTrips(pool);
        return null;
      }).get();
      case "tree-waits" -> waitForBothChildren(pool, 1).get();
      case "fib" -> fib((ForkJoinPool) pool);
      default -> throw new IllegalArgumentException("no such case: " + name);
    }
    finish(pool);
  }

  static void verify() {
    long idSum = tallies.stream().mapToLong(tally -> tally.idSum).sum();
    if (countTasks() + dropped.sum() != n || (dropped.sum() == 0 && idSum != n * (n + 1L) / 2))
      throw new IllegalStateException("not every task ran once");
  }

  public static void main(String[] args) throws Exception {
    var system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
    for (String arg : Arrays.copyOfRange(args, 2, args.length)) {
      String[] pair = arg.substring("--".length()).split("=");
      options.put(pair[0], pair[1]);
    }
    kind = args[0];
    n = option("n", 1);
    spin = option("spin", 0);

    while (System.in.read() == '\n') {
      // This thread lives on, and may run tasks itself.
      ownTally.remove();
      tallies.clear();
      dropped.reset();

      long cpu = system.getProcessCpuTime(), wall = System.nanoTime();
      run(args[1]);
      wall = System.nanoTime() - wall;
      cpu = system.getProcessCpuTime() - cpu;

      if (forks == 0)
        verify();
      System.out.println("{\"seconds\": " + wall / 1e9 + ", \"cpu\": " + cpu / 1e9
          + ", \"dropped\": " + dropped.sum() + ", \"forks\": " + forks + "}");
    }
  }
}
