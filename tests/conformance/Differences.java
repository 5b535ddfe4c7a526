// SPDX-License-Identifier: LGPL-2.1-or-later

import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;

/**
 * Every way in which tpool differs on purpose, made up for with public calls on Java's pool. The
 * manual's page on Java lists the same. All else is compared as it comes.
 */
final class Differences {
    private Differences() {}

    /** Java leaves the future of a removed or drained task open for ever. */
    static void endFutureOfRemoved(Job job) {
        if (job.future != null) {
            job.future.cancel(false);
        }
    }

    /** So it does with that of a discarded task. */
    static void endFutureOfDiscarded(Job job) {
        job.isDiscarded = true;
        endFutureOfRemoved(job);
    }

    /** Java keeps a cancelled task in the queue until purge(), or until a worker gets to it. */
    static void freeSlotOfCancelled(ThreadPoolExecutor pool, Job job) {
        job.isDropped |= pool.remove(job);
    }

    /** After cancel(false), Java has no way left to interrupt that task. */
    static void interruptAlreadyCancelled(Job job) {
        if (job.isRunning()) {
            job.thread.interrupt();
        }
    }

    /** With no task to discard, Java's discard-oldest recurses until the stack overflows. */
    static RejectedExecutionHandler avoidRecursion(RejectedExecutionHandler policy, Object queue) {
        boolean recurses = policy instanceof ThreadPoolExecutor.DiscardOldestPolicy
            && queue instanceof SynchronousQueue;
        return recurses ? new ThreadPoolExecutor.DiscardPolicy() : policy;
    }

    /** Java throws where one size would cross the other. */
    static void dragMaximumAlong(ThreadPoolExecutor pool, int core) {
        if (core > pool.getMaximumPoolSize()) {
            pool.setMaximumPoolSize(core);
        }
    }

    static void dragCoreAlong(ThreadPoolExecutor pool, int maximum) {
        if (maximum < pool.getCorePoolSize()) {
            pool.setCorePoolSize(maximum);
        }
    }

    /** A bare function that throws stands for one that exits its thread, which skips the hook. */
    static boolean callsAfterExecute(Throwable thrown) {
        return thrown == null;
    }
}
