// SPDX-License-Identifier: LGPL-2.1-or-later

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * Tells when a ThreadPoolExecutor has settled: when none of its threads will move before the next
 * call. It sees them through the thread factory and the queue, and changes nothing that they do.
 */
final class Observer implements ThreadFactory {
    static final Object LOCK = new Object();

    private static final long PATIENCE = TimeUnit.SECONDS.toNanos(60);

    enum Place { BUSY, GATE, QUEUE }

    private final Set<Worker> workers = new HashSet<>();

    final class Worker extends Thread {
        private Place place = Place.BUSY;

        Worker(Runnable loop) {
            super(loop);
            setDaemon(true);
        }

        void setPlace(Place where) {
            synchronized (LOCK) {
                place = isInterrupted() ? Place.BUSY : where;
            }
        }

        void waitAtGate() {
            LockSupport.park();
        }

        void openGate() {
            setPlace(Place.BUSY);
            LockSupport.unpark(this);
        }

        @Override
        public void interrupt() {
            synchronized (LOCK) {
                place = Place.BUSY;
                super.interrupt();
            }
        }

        @Override
        public void start() {
            synchronized (LOCK) {
                workers.add(this);
            }
            super.start();
        }

        @Override
        public void run() {
            try {
                super.run();
            } catch (Job.Failure e) {
                // The pool has replaced this thread by now.
            }
            synchronized (LOCK) {
                workers.remove(this);
            }
        }

        /** Only a parked thread is sure to be among the takers of a SynchronousQueue. */
        private boolean isIdle() {
            State state = getState();
            return place == Place.QUEUE && (state == State.WAITING || state == State.TIMED_WAITING);
        }
    }

    @Override
    public Thread newThread(Runnable loop) {
        return new Worker(loop);
    }

    /** A poll that is about to time out is no place to rest. */
    private static boolean waitsLong(Method method, Object[] arguments) {
        return method.getName().equals("take")
            || (method.getName().equals("poll") && arguments != null
                && ((TimeUnit) arguments[1]).toNanos((Long) arguments[0]) > PATIENCE);
    }

    @SuppressWarnings("unchecked")
    static BlockingQueue<Runnable> watch(BlockingQueue<Runnable> queue) {
        return (BlockingQueue<Runnable>) Proxy.newProxyInstance(
            Observer.class.getClassLoader(), new Class<?>[] {BlockingQueue.class},
            (proxy, method, arguments) -> {
                Worker worker =
                    waitsLong(method, arguments) ? (Worker) Thread.currentThread() : null;
                try {
                    if (worker != null) {
                        worker.setPlace(Place.QUEUE);
                    }
                    return method.invoke(queue, arguments);
                } catch (InvocationTargetException e) {
                    throw e.getCause();
                } finally {
                    if (worker != null) {
                        worker.setPlace(Place.BUSY);
                    }
                }
            });
    }

    /**
     * A worker leaves its place only when it is interrupted, its gate opens, or the queue has a job
     * for it. The first two mark it busy, and the last shows as a job that waits.
     */
    private boolean hasSettled(List<Job> jobs) {
        synchronized (LOCK) {
            boolean hasBacklog = jobs.stream().anyMatch(Job::isWaiting);
            return workers.stream()
                .allMatch(w -> w.place == Place.GATE || (w.isIdle() && !hasBacklog));
        }
    }

    void settle(List<Job> jobs) {
        long start = System.nanoTime();
        while (!hasSettled(jobs)) {
            if (System.nanoTime() - start > PATIENCE) {
                throw new IllegalStateException("The ThreadPoolExecutor did not settle");
            }
            LockSupport.parkNanos(20_000);
        }
    }
}
