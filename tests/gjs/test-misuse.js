// SPDX-License-Identifier: LGPL-2.1-or-later

// JavaScript handed to workers through the plain typelib. Each such call is refused with a
// critical, so those are expected here. A crash or a hang is not.

import Gio from 'gi://Gio';
import GObject from 'gi://GObject';
import System from 'system';

import {
    Tp, assert, equal, executorError, fixture, rejects, runTests, signalled, spawn, test, wait,
} from './harness.js';

Gio._promisify(Tp.Map.prototype, 'next_async');

const NO_RESULT = executorError('NO_RESULT');
const checksum = () => new Tp.ChecksumTask({file: fixture('work.js')});
const work = () => future => future.return_int(1);

const JsTask = GObject.registerClass(class JsTask extends Tp.Task {
    vfunc_run(future) {
        future.return_int(1);
    }
});

const ways = {
    'submit()': executor => executor.submit(work()),
    'Task.new()': executor => executor.submit_task(Tp.Task.new(work())),
    'a subclass of Task': executor => executor.submit_task(new JsTask()),
    'a timer': executor => executor.schedule_at_fixed_rate(Tp.Task.new(work()), 0, 1),
    'chain_with()': executor => Tp.Future.all([]).chain_with(executor, work()),
};

for (const [name, submit] of Object.entries(ways)) {
    test(`JavaScript given to ${name} fails its task`, async ({pool}) => {
        const executor = pool(2);

        for (let round = 0; round < 3; round++) {
            const futures = Array.from({length: 10}, () => submit(executor));

            System.gc();
            await Promise.all(futures.map(future => rejects(wait(future), NO_RESULT)));
        }
    });

    test(`${name} survives being dropped, drained or discarded`, async () => {
        for (const rejectionPolicy of ['DISCARD', 'DISCARD_OLDEST', 'CALLER_RUNS']) {
            let executor = new Tp.Executor({
                corePoolSize: 1,
                maximumPoolSize: 1,
                queueCapacity: 2,
                rejectionPolicy: Tp.RejectionPolicy[rejectionPolicy],
            });
            const terminated = signalled(executor, 'terminated');

            executor.connect('task-rejected', () => {});
            for (let i = 0; i < 20; i++) {
                try {
                    submit(executor);
                } catch (error) {
                    // A continuation treats caller-runs as abort.
                    assert(error.matches(...executorError('SATURATED')));
                }
            }
            executor.shutdown_now();
            executor = null;
            System.gc();
            await terminated;
        }
    });
}

test('what is meant for other bindings is refused', async ({pool}) => {
    const future = pool().submit_task(checksum());
    const never = () => assert(false, 'a callback was called');

    Tp.python_connect(-1, never);
    future.when_done(never);
    Tp.set_wait_check(never);
    await wait(future);
});

test('JavaScript may reach a worker during a garbage collection', async () => {
    const Hooked = GObject.registerClass(class Busy extends Tp.Executor {
        vfunc_before_execute() {}
        vfunc_after_execute() {}
    });
    const executor = new Hooked();

    for (let round = 0; round < 20; round++) {
        const futures = Object.values(ways).flatMap(
            submit => Array.from({length: 8}, () => submit(executor)));

        System.gc();
        await Promise.all(futures.map(future => rejects(wait(future), NO_RESULT)));
    }
    await executor.close_async(-1, null);
});

test('a worker wrapper fails the task', async ({pool}) => {
    const executor = pool();

    for (let i = 0; i < 10; i++) {
        executor.set_worker_wrapper(worker => worker.run());
        const future = executor.submit_task(checksum());

        executor.set_worker_wrapper(() => {});
        System.gc();
        await rejects(wait(future), executorError('SPAWN_FAILED'));
    }
});

test('parallel_for() does everything on this thread', ({pool}) => {
    let nHere = 0;

    pool(2).parallel_for(0, 50, 1, (begin, end) => (nHere += end - begin), null);
    equal(nHere, 50);
});

test('the hooks of an executor subclass do not stop its work', async () => {
    const Hooked = GObject.registerClass(class Hooked extends Tp.Executor {
        vfunc_before_execute() {}
        vfunc_after_execute() {}
        vfunc_tidy() {}
        vfunc_reject() {
            return Tp.RejectionPolicy.DISCARD;
        }
    });
    const executor = new Hooked({maximumPoolSize: 1, queueCapacity: 1, paused: true});
    const [kept, dropped] = [checksum(), checksum()].map(task => executor.submit_task(task));

    // This one is rejected on a worker, where GJS gives no answer.
    const chained = kept.chain_with(executor, work());

    executor.shutdown();
    await wait(kept);
    await rejects(wait(dropped), executorError('DISCARDED'));
    await rejects(wait(chained));
    await executor.close_async(-1, null);
    equal(executor.state, Tp.RunState.TERMINATED);
});

test('a subclass that listens to itself is left to its thread', async ({pool}) => {
    const executor = pool(2);
    let nFinished = 0;
    const Watched = GObject.registerClass(class Watched extends Tp.Task {
        vfunc_notify() {}
        on_finished(future) {
            future.get_error();
            nFinished++;
        }
    });

    for (let i = 0; i < 200; i++)
        executor.submit_task(new Watched());
    System.gc();
    await executor.close_async(-1, null);
    equal(nFinished, 200);
});

test('a factory that throws, or a map that is dropped, ends the map', async ({pool}) => {
    const executor = pool(2);
    const throwing = executor.map_tasks(2, () => {
        throw new Error('expected');
    });

    equal(await throwing.next_async(null), null);

    for (let i = 0; i < 10; i++) {
        await executor.map_tasks(8, checksum).next_async(null);
        System.gc();
    }
});

test('caller-runs calls no JavaScript, which might keep the future it is lent', ({pool}) => {
    const executor = pool(1,
        {queueCapacity: 0, paused: true, rejectionPolicy: Tp.RejectionPolicy.CALLER_RUNS});
    const kept = [];

    assert(executor.submit(future => kept.push(future)).get_error().matches(...NO_RESULT));
    equal(kept, []);
});

test('objects that are disposed of by hand still end their work', async () => {
    const executor = Tp.Executor.new_fixed(2);
    const group = new Tp.TaskGroup({executor});
    const tasks = Array.from({length: 50}, checksum);
    const futures = tasks.map(task => group.submit_task(task));

    [...tasks, group, executor].forEach(object => object.run_dispose());
    System.gc();
    await Promise.allSettled(futures.map(future => wait(future)));
    assert(futures.every(future => future.is_done()));
});

test('a holder cannot break a future by answering for its work', async ({pool}) => {
    const executor = pool(2);

    for (let i = 0; i < 200; i++) {
        const future = executor.submit_task(checksum());

        future.return_value({i});
        future.report_progress(NaN, null);
        await wait(future);
        assert(future.get_value() !== undefined);
    }
    System.gc();
});

test('unref() does not take the reference that GJS holds', async ({pool}) => {
    const executor = pool();
    const future = executor.submit_task(checksum());

    await wait(future);
    for (let i = 0; i < 5; i++)
        future.unref?.();
    System.gc();
    equal(future.get_state(), Tp.TaskState.SUCCEEDED);
});

test('tasks that are made from functions before any executor exists fail', async () => {
    const {stdout, status} = await spawn(['gjs', '-c', `
        const {Tp} = imports.gi;
        const tasks = Array.from({length: 300}, () => Tp.Task.new(future => future.return_int(1)));
        const pool = Tp.Executor.new_fixed(2);
        const futures = tasks.map((task, i) => {
            if (i % 20 === 0)
                imports.system.gc();
            return pool.submit_task(task);
        });

        pool.close(-1, null);
        print(futures.every(future => future.get_error().code === Tp.ExecutorError.NO_RESULT));`]);

    equal({stdout, status}, {stdout: 'true\n', status: 0});
});

await runTests();
