// SPDX-License-Identifier: LGPL-2.1-or-later

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.PriorityBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** The JDK's pool, taking a scenario's steps. Its twin is pool.c. */
final class Pool extends ThreadPoolExecutor {
    private static final Map<String, RejectedExecutionHandler> POLICIES = Map.of(
        "abort", new AbortPolicy(),
        "discard", new DiscardPolicy(),
        "discard-oldest", new DiscardOldestPolicy(),
        "caller-runs", new CallerRunsPolicy());

    final List<Job> jobs = new ArrayList<>();

    private final Observer observer = new Observer();
    private final BlockingQueue<Runnable> queue;
    private final AtomicInteger beforeCalls = new AtomicInteger();
    private final AtomicInteger afterCalls = new AtomicInteger();
    private final AtomicInteger terminatedCalls = new AtomicInteger();
    private int rejections;

    Pool(int core, int maximum, long keepAlive, BlockingQueue<Runnable> queue) {
        super(core, maximum, keepAlive, TimeUnit.MICROSECONDS, Observer.watch(queue));
        this.queue = queue;
        setThreadFactory(observer);
        setPolicy("abort");
    }

    static BlockingQueue<Runnable> newQueue(String kind, int capacity) {
        switch (kind) {
        case "synchronous":
            return new SynchronousQueue<>();
        case "array":
            return new ArrayBlockingQueue<>(capacity);
        case "priority":
            return new PriorityBlockingQueue<>();
        default:
            return capacity < 0 ? new LinkedBlockingQueue<>() : new LinkedBlockingQueue<>(capacity);
        }
    }

    @Override
    protected void beforeExecute(Thread thread, Runnable job) {
        beforeCalls.incrementAndGet();
    }

    @Override
    protected void afterExecute(Runnable job, Throwable thrown) {
        if (Differences.callsAfterExecute(thrown)) {
            afterCalls.incrementAndGet();
        }
    }

    @Override
    protected void terminated() {
        terminatedCalls.incrementAndGet();
    }

    /** Applies the JDK's own policy, and then looks at which job that has dropped. */
    void setPolicy(String name) {
        RejectedExecutionHandler policy = Differences.avoidRecursion(POLICIES.get(name), queue);

        setRejectedExecutionHandler((newcomer, pool) -> {
            Runnable oldest = queue.peek();

            rejections++;
            policy.rejectedExecution(newcomer, pool);
            for (Job job : new Job[] {(Job) oldest, (Job) newcomer}) {
                if (job != null && job.isWaiting() && !queue.contains(job)) {
                    job.isDropped = true;
                    Differences.endFutureOfDiscarded(job);
                }
            }
        });
    }

    String offer(Job job) {
        jobs.add(job);
        try {
            execute(job);
            return "accepted";
        } catch (RejectedExecutionException e) {
            job.isDropped = true;
            job.future = null;
            return isShutdown() ? "shut-down" : "saturated";
        }
    }

    boolean cancel(Job job, boolean interrupt) {
        boolean hasEnded = job.future.cancel(interrupt);

        if (hasEnded) {
            Differences.freeSlotOfCancelled(this, job);
        } else if (interrupt) {
            Differences.interruptAlreadyCancelled(job);
        }
        return hasEnded;
    }

    boolean takeBack(Job job) {
        boolean wasQueued = remove(job);

        if (wasQueued) {
            job.isDropped = true;
            Differences.endFutureOfRemoved(job);
        }
        return wasQueued;
    }

    String stop() {
        StringJoiner ids = new StringJoiner(",", "[", "]");

        for (Runnable drained : shutdownNow()) {
            Job job = (Job) drained;

            job.isDropped = true;
            Differences.endFutureOfRemoved(job);
            ids.add(Integer.toString(job.id));
        }
        return ids.toString();
    }

    String describeSettled() throws InterruptedException {
        observer.settle(jobs);

        StringJoiner text = new StringJoiner(" ");
        text.add("shutdown=" + isShutdown()).add("terminating=" + isTerminating())
            .add("terminated=" + isTerminated())
            .add("awaited=" + awaitTermination(0, TimeUnit.SECONDS))
            .add("core=" + getCorePoolSize()).add("max=" + getMaximumPoolSize())
            .add("size=" + getPoolSize()).add("largest=" + getLargestPoolSize())
            .add("active=" + getActiveCount()).add("queued=" + getQueue().size())
            .add("tasks=" + getTaskCount()).add("completed=" + getCompletedTaskCount())
            .add("rejected=" + rejections)
            .add("hooks=" + beforeCalls + "," + afterCalls + "," + terminatedCalls);
        for (Job job : jobs) {
            text.add(job.describe());
        }
        return text.toString();
    }
}
