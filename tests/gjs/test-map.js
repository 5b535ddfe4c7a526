// SPDX-License-Identifier: LGPL-2.1-or-later

import Gio from 'gi://Gio';

import {
    CANCELLED, Tp, WORK, assert, cancelled, collect, equal, gate, rejects, runTests, settle, test,
} from './harness.js';

const range = n => Array.from({length: n}, (_, i) => i);

test('results come in the order of the items', async ({pool}) => {
    const executor = pool(2);
    const secondIsDone = gate();
    const work = [() => secondIsDone.then(() => 'first'), () => secondIsDone.open() ?? 'second'];

    equal(await collect(executor.map(work, func => executor.limit(func))), ['first', 'second']);
    equal(await collect(executor.map([], () => 1)), []);
});

test('the function may give a task, a promise or a value', async ({pool}) => {
    const executor = pool();
    const starts = [
        () => Tp.ScriptTask.new(WORK, 'echo', '[1]'),
        () => executor.script(WORK, 'echo', [2]),
        async () => await executor.script(WORK, 'echo', [1]) + await executor.limit(() => 2),
        () => 4,
    ];

    equal(await collect(executor.map(starts, start => start())), ['1', 2, 3, 4]);
});

test('an endless input is taken lazily, and closed', async ({pool}) => {
    const executor = pool(2);
    const closed = gate();
    let nTaken = 0;

    function* naturals() {
        try {
            for (;;)
                yield nTaken++;
        } finally {
            closed.open();
        }
    }

    for await (const n of executor.map(naturals(), i => executor.limit(() => i), {window: 3})) {
        await settle();
        assert(nTaken <= n + 3, `${nTaken} were taken at ${n}`);
        if (n === 50)
            break;
    }
    await closed;
});

test('a slow input holds back no result', async ({pool}) => {
    const gotFirst = gate();
    const values = [];

    async function* items() {
        yield 1;
        yield await gotFirst;
    }

    for await (const value of pool().map(items(), n => n * 2)) {
        values.push(value);
        gotFirst.open(5);
    }
    equal(values, [2, 10]);
});

test('a full executor is waited for', async ({pool}) => {
    for (const queueCapacity of [0, 1]) {
        const executor = pool(2, {queueCapacity});
        const results = executor.map(range(40), n => executor.limit(() => n), {window: 20});

        equal(await collect(results), range(40));
        equal(executor.rejectedCount, 0);
    }
});

test('async functions are limited as tasks are', async ({pool}) => {
    const executor = pool(3);
    const group = new Tp.TaskGroup({executor, maxConcurrency: 2});

    for (const [target, expected] of [[executor, 3], [group, 2]]) {
        let [nActive, peak] = [0, 0];

        await collect(target.map(range(30), async () => {
            peak = Math.max(peak, ++nActive);
            await settle();
            nActive--;
        }));
        equal(peak, expected);
    }
});

test('leaving the loop cancels what is under way', async ({pool}) => {
    const executor = pool(3);
    const [started, stopped] = [gate(), gate()];
    const starts = [
        () => started,
        () => executor.script(WORK, 'spin'),
        () => Tp.ScriptTask.new(WORK, 'spin', null),
        cancellable => {
            started.open('first');
            return cancelled(cancellable).then(stopped.open);
        },
    ];

    for await (const value of executor.map(starts, (start, cancellable) => start(cancellable))) {
        equal(value, 'first');
        break;
    }
    await stopped;
});

test('a failure comes in its turn, and cancels the rest', async ({pool}) => {
    const executor = pool(2);
    const error = new Error('second');
    const throwing = () => {
        throw error;
    };

    for (const failing of [throwing, () => executor.limit(throwing)]) {
        const starts = [() => executor.limit(() => 1), failing, () => executor.limit(cancelled)];
        const results = executor.map(starts, start => start());

        equal(await results.next(), {value: 1, done: false});
        assert(await rejects(results.next()) === error);
        assert((await results.next()).done);
    }
});

test('a cancellable ends the loop, and no stale result comes', async ({pool}) => {
    const executor = pool(2);
    const cancellable = new Gio.Cancellable();
    const results = executor.map(range(9), n => executor.limit(() => n), {cancellable});

    await results.next();
    await settle();
    cancellable.cancel();
    await rejects(results.next(), CANCELLED);
    await rejects(collect(executor.map([1], n => n, {cancellable})), CANCELLED);
});

for (const method of ['close', 'cancel']) {
    test(`${method}() on the group ends the loop at once`, async ({pool}) => {
        const group = new Tp.TaskGroup({executor: pool(2)});
        const stopped = gate();
        const results = group.map(range(9),
            (n, cancellable) => n === 1 ? cancelled(cancellable).then(stopped.open) : n);

        await results.next();
        await settle();
        group[method]();
        await stopped;
        await rejects(results.next(), CANCELLED);
    });
}

test('options apply to the tasks', async ({pool}) => {
    const group = new Tp.TaskGroup({executor: pool()});
    const task = Tp.ScriptTask.new(WORK, 'echo', '[1]');

    await collect(group.map([task], item => item, {priority: Tp.Priority.LOW}));
    assert(task.group === group && task.priority === Tp.Priority.LOW);
});

test('bad arguments are refused', async ({pool}) => {
    const executor = pool();

    await rejects(collect(executor.map([1], 1)), TypeError);
    await rejects(collect(executor.map(1, n => n)), TypeError);
    await rejects(collect(executor.map([1], n => n, {window: 0})), RangeError);
});

await runTests();
