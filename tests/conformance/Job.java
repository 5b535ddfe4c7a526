// SPDX-License-Identifier: LGPL-2.1-or-later

import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;

/** A task that stays inside until the scenario tells it how to end. Its twin is job.c. */
final class Job implements Comparable<Job>, Runnable {
    enum Kind { EXECUTE, SUBMIT, TASK }

    enum Ending { RETURN, THROW }

    /** What a job throws. */
    static final class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    final int id;
    final Kind kind;
    final int priority;
    final boolean isStubborn;

    /** Null for a bare function, and for a job that was refused. */
    FutureTask<Integer> future;

    // Guarded by Observer.LOCK.
    String progress = "unstarted";
    Thread thread;
    Ending ending;
    boolean wasInterrupted;
    boolean isDropped;
    boolean isDiscarded;

    Job(int id, Kind kind, int priority, boolean isStubborn) {
        this.id = id;
        this.kind = kind;
        this.priority = priority;
        this.isStubborn = isStubborn;
        if (kind != Kind.EXECUTE) {
            future = new FutureTask<>((Callable<Integer>) this::work);
        }
    }

    boolean isRunning() {
        return progress.equals("running");
    }

    boolean isWaiting() {
        return progress.equals("unstarted") && !isDropped;
    }

    @Override
    public void run() {
        if (future != null) {
            future.run();
        } else {
            work();
        }
    }

    private int work() {
        if (!(Thread.currentThread() instanceof Observer.Worker)) {
            progress = "ran-in-caller";
            return id;
        }

        Observer.Worker worker = (Observer.Worker) Thread.currentThread();
        while (!mayLeave(worker)) {
            worker.waitAtGate();
        }
        if (ending == Ending.THROW) {
            throw new Failure();
        }
        return ending == Ending.RETURN ? id : -1;
    }

    private boolean mayLeave(Observer.Worker worker) {
        synchronized (Observer.LOCK) {
            wasInterrupted |= Thread.interrupted();
            boolean mayLeave = ending != null || (wasInterrupted && !isStubborn);

            thread = worker;
            progress = mayLeave ? "left" : "running";
            worker.setPlace(mayLeave ? Observer.Place.BUSY : Observer.Place.GATE);
            return mayLeave;
        }
    }

    void end(Ending how) {
        synchronized (Observer.LOCK) {
            ending = how;
            ((Observer.Worker) thread).openGate();
        }
    }

    /** A PriorityBlockingQueue is first in, first out only if it is told to be. */
    @Override
    public int compareTo(Job other) {
        return priority != other.priority ? other.priority - priority : id - other.id;
    }

    private String describeFuture() throws InterruptedException {
        if (future == null) {
            return "none";
        }
        if (!future.isDone()) {
            return "open";
        }

        try {
            return future.get().toString();
        } catch (CancellationException e) {
            return isDiscarded ? "discarded" : "cancelled";
        } catch (ExecutionException e) {
            return "failed";
        }
    }

    String describe() throws InterruptedException {
        return id + ":" + progress + (wasInterrupted ? ",interrupted," : ",") + describeFuture();
    }
}
