// SPDX-License-Identifier: LGPL-2.1-or-later

// The JavaScript layer on groups.

import Gio from 'gi://Gio';
import GObject from 'gi://GObject';

import {
    CANCELLED, Tp, WORK, assert, cancelled, contains, equal, gate, rejects, runProgram, runTests,
    settle, signalled, test,
} from './harness.js';

test('a group runs, limits and scripts on its executor', async ({pool}) => {
    const group = new Tp.TaskGroup({executor: pool(3), maxConcurrency: 1});
    const drained = signalled(group, 'drained');
    const order = [];
    const all = [
        group.script(WORK, 'echo', [1]),
        group.limit(() => settle().then(() => 2)),
        group.run(Tp.ScriptTask.new(WORK, 'echo', '[3]')),
        group.executor.limit(() => 4, {group}),
    ].map(promise => promise.then(value => order.push(value)));

    equal(group.nPending, 4);
    await Promise.all([...all, drained]);
    equal(order, [1, 2, '3', 4]);
});

test('a key replaces the earlier request', async ({pool}) => {
    const group = new Tp.TaskGroup({executor: pool()});
    const stale = group.limit(() => 'stale', {key: 'search', delayMs: 1e6});

    equal(await group.limit(() => 'fresh', {key: 'search'}), 'fresh');
    await rejects(stale, CANCELLED);
});

test('those who join a run share its value or its error', async ({pool}) => {
    const group = new Tp.TaskGroup({executor: pool(2), keyPolicy: Tp.KeyPolicy.JOIN});
    const thrice = func => [1, 2, 3].map(() => group.limit(func, {key: 'thumbnail'}));
    const values = await Promise.all(thrice(() => ({})));
    const errors = await Promise.all(
        thrice(() => Promise.reject(new Error('once'))).map(promise => rejects(promise, Error)));

    equal([new Set(values).size, new Set(errors).size], [1, 1]);
});

test('a function goes on for those who have joined it', async ({pool}) => {
    const group = new Tp.TaskGroup({executor: pool(), keyPolicy: Tp.KeyPolicy.JOIN});
    const cancellable = new Gio.Cancellable();
    const first = group.limit(async () => {
        cancellable.cancel();
        await settle();
        return 1;
    }, {key: 'k', cancellable});

    equal(await group.limit(() => 2, {key: 'k'}), 1);
    await rejects(first, CANCELLED);
});

test('close() has cancelled everything when it returns', async ({pool}) => {
    const group = new Tp.TaskGroup({executor: pool(2)});
    const [started, spinning] = [gate(), gate()];
    const events = [];
    const promises = [
        group.limit(async (cancellable, report) => {
            started.open(cancellable);
            await cancelled(cancellable);
            report(1);
        }, {onProgress: () => events.push('progress')}),
        group.script(WORK, 'spin', [], {onProgress: spinning.open}),
        group.limit(() => events.push('queued')),
    ];
    const [cancellable] = await Promise.all([started, spinning]);

    group.connect('notify', () => events.push('notify'));
    group.connect('drained', () => events.push('drained'));
    group.close();
    assert(cancellable.is_cancelled());

    promises.push(group.limit(() => events.push('late')));
    await Promise.all(promises.map(promise => rejects(promise, CANCELLED)));
    await settle();
    equal(events, []);
});

test('a result that is on its way is not delivered after close()', async ({pool}) => {
    const group = new Tp.TaskGroup({executor: pool()});
    const task = Tp.ScriptTask.new(WORK, 'echo', '[1]');
    const promise = group.run(task);

    task.get_future().wait(-1, null);
    group.close();
    await rejects(promise, CANCELLED);
});

test('disposing of the owner cancels the work', async ({pool}) => {
    const owner = new GObject.Object();
    const group = new Tp.TaskGroup({executor: pool(), owner});

    await rejects(group.limit(cancellable => {
        owner.run_dispose();
        return cancelled(cancellable);
    }), CANCELLED);
});

test('a group can be paused, told what to expect, and waited for', async ({pool}) => {
    const group = new Tp.TaskGroup({executor: pool(2), paused: true, nExpected: 4});
    const values = [];

    for (const n of [1, 2])
        group.limit(() => settle().then(() => values.push(n)));
    await settle();
    equal([values, group.nPending], [[], 2]);

    group.paused = false;
    equal([await group.wait_async(), values, group.progress], [true, [1, 2], 0.5]);
});

test('a queued task can be raised, or moved to the front', async ({pool}) => {
    const group = new Tp.TaskGroup({executor: pool(1, {paused: true})});
    const tasks = [0, 1, 2].map(n => Tp.ScriptTask.new(WORK, 'count', `[${n}]`));
    const counts = Promise.all(tasks.map(task => group.run(task)));

    tasks[2].priority = Tp.Priority.HIGH;
    assert(tasks[1].move_to_front());
    group.executor.paused = false;
    equal(await counts, ['3', '2', '1']);
});

test('close() makes no noise, though nothing handles the rejections', async () => {
    equal(await runProgram('closes-group'), {stdout: '', stderr: '', status: 0});
});

test('other rejections that nothing handles are still reported', async () => {
    for (const name of ['ignores-failure', 'fails-in-handler'])
        contains((await runProgram(name)).stderr, 'Unhandled promise rejection');
});

await runTests();
