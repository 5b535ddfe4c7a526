// SPDX-License-Identifier: LGPL-2.1-or-later

import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * Makes up scenarios, runs them on the JDK's pool, and prints a line for each step: the call, its
 * result and the settled state, with tabs between them.
 *
 * <p>Arguments: the first scenario's seed, and how many to run. Each has the next seed.
 */
final class Scenario {
    // Keep-alive times, in microseconds, that leave no doubt whether a worker has retired.
    private static final long AT_ONCE = 1;
    private static final long NEVER = TimeUnit.DAYS.toMicros(1);

    private final SplittableRandom random;
    private final StringBuilder trace = new StringBuilder();
    private final String queueKind;
    private final Pool pool;

    private Scenario(long seed) throws InterruptedException {
        random = new SplittableRandom(seed);
        queueKind = pick(List.of("synchronous", "array", "linked", "unbounded", "priority"));

        int core = random.nextInt(4);
        int maximum = Math.max(1, core + random.nextInt(3));
        long keepAlive = pickKeepAlive();
        int capacity = pickCapacity();

        pool = new Pool(core, maximum, keepAlive, Pool.newQueue(queueKind, capacity));
        record("-", "new", seed, core, maximum, keepAlive, capacity, queueKind);
    }

    private <T> T pick(List<T> choices) {
        return choices.isEmpty() ? null : choices.get(random.nextInt(choices.size()));
    }

    private Job pickJob(Predicate<Job> fits) {
        return pick(pool.jobs.stream().filter(fits).collect(Collectors.toList()));
    }

    private long pickKeepAlive() {
        return random.nextInt(3) == 0 ? AT_ONCE : NEVER;
    }

    private int pickCapacity() {
        if (queueKind.equals("array") || queueKind.equals("linked")) {
            return 1 + random.nextInt(3);
        }
        return queueKind.equals("synchronous") ? 0 : -1;
    }

    private void record(Object result, Object... call) throws InterruptedException {
        for (Object word : call) {
            trace.append(word.toString().toLowerCase(Locale.ROOT)).append(' ');
        }
        trace.setCharAt(trace.length() - 1, '\t');
        trace.append(result).append('\t').append(pool.describeSettled()).append('\n');
    }

    private void submit() throws InterruptedException {
        Job.Kind kind = pick(List.of(Job.Kind.values()));
        boolean hasPriority = kind == Job.Kind.TASK && queueKind.equals("priority");
        Job job = new Job(pool.jobs.size(), kind, hasPriority ? random.nextInt(-2, 3) : 0,
                          random.nextBoolean());

        record(pool.offer(job), kind, job.id, job.isStubborn, job.priority);
    }

    private void end(Job job) throws InterruptedException {
        if (job != null) {
            job.end(random.nextInt(4) == 0 ? Job.Ending.THROW : Job.Ending.RETURN);
            record("-", job.ending, job.id);
        }
    }

    /** Mostly one that is not over yet. */
    private Job pickVictim(Predicate<Job> fits) {
        boolean mayBeOver = random.nextInt(4) == 0;

        return pickJob(fits.and(job -> mayBeOver || job.isWaiting() || job.isRunning()));
    }

    private void cancel() throws InterruptedException {
        Job job = pickVictim(any -> any.future != null);
        boolean interrupt = random.nextBoolean();

        if (job != null) {
            record(pool.cancel(job, interrupt), "cancel", job.id, interrupt);
        }
    }

    private void remove() throws InterruptedException {
        Job job = pickVictim(any -> any.kind == Job.Kind.TASK);

        if (job != null) {
            record(pool.takeBack(job), "remove", job.id);
        }
    }

    private void setPolicy() throws InterruptedException {
        String name = pick(List.of("abort", "discard", "discard-oldest", "caller-runs"));

        pool.setPolicy(name);
        record("-", "policy", name);
    }

    private void resize() throws InterruptedException {
        int size = random.nextInt(6);

        if (size == 0 || random.nextBoolean()) {
            Differences.dragMaximumAlong(pool, size);
            pool.setCorePoolSize(size);
            record("-", "core", size);
        } else {
            Differences.dragCoreAlong(pool, size);
            pool.setMaximumPoolSize(size);
            record("-", "max", size);
        }
    }

    private void setRetirement() throws InterruptedException {
        if (random.nextBoolean()) {
            long time = pickKeepAlive();

            pool.setKeepAliveTime(time, TimeUnit.MICROSECONDS);
            record("-", "keep-alive", time);
        } else {
            pool.allowCoreThreadTimeOut(random.nextBoolean());
            record("-", "core-timeout", pool.allowsCoreThreadTimeOut());
        }
    }

    private void prestart() throws InterruptedException {
        // Starting all is a race against workers that retire at once.
        boolean retiresAtOnce = pool.allowsCoreThreadTimeOut()
            && pool.getKeepAliveTime(TimeUnit.MICROSECONDS) == AT_ONCE;

        if (retiresAtOnce || random.nextBoolean()) {
            record(pool.prestartCoreThread(), "prestart");
        } else {
            record(pool.prestartAllCoreThreads(), "prestart-all");
        }
    }

    private void shutDown() throws InterruptedException {
        if (random.nextBoolean()) {
            pool.shutdown();
            record("-", "shutdown");
        } else {
            record(pool.stop(), "shutdown-now");
        }
    }

    private void step(int percentSubmitting) throws InterruptedException {
        int roll = random.nextInt(20);

        if (random.nextInt(100) < percentSubmitting) {
            submit();
        } else if (roll < 8) {
            end(pickJob(Job::isRunning));
        } else if (roll < 11) {
            cancel();
        } else if (roll < 13) {
            remove();
        } else if (roll < 16) {
            resize();
        } else if (roll < 18) {
            setRetirement();
        } else if (roll < 19) {
            prestart();
        } else {
            setPolicy();
        }
    }

    /** Spells of much and little work, a shutdown, and more of everything until all is over. */
    private String run() throws InterruptedException {
        setPolicy();
        for (int spells = 1 + random.nextInt(4); spells > 0; spells--) {
            int percentSubmitting = pick(List.of(10, 40, 70, 90));

            for (int steps = random.nextInt(20); steps > 0; steps--) {
                step(percentSubmitting);
            }
        }

        shutDown();
        do {
            step(20);
            if (random.nextInt(15) == 0) {
                shutDown();
            }
        } while (!pool.isTerminated() || random.nextBoolean());

        return trace.toString();
    }

    public static void main(String[] arguments) throws InterruptedException {
        long seed = Long.parseLong(arguments[0]);

        for (int i = 0; i < Integer.parseInt(arguments[1]) && !System.out.checkError(); i++) {
            System.out.print(new Scenario(seed + i).run());
        }
    }
}
