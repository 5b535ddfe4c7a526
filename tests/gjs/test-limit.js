// SPDX-License-Identifier: LGPL-2.1-or-later

// limit(), run() and their options.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import GObject from 'gi://GObject';
import System from 'system';

import {
    CANCELLED, TIMED_OUT, Tp, assert, cancelled, contains, equal, executorError, gate, pollUntil,
    rejects, runTests, settle, test, wait,
} from './harness.js';

// Takes a worker's place until the gate that it gives is opened.
async function occupy(executor) {
    const [entered, exit] = [gate(), gate()];

    executor.limit(() => {
        entered.open();
        return exit;
    });
    await entered;

    return {open: exit.open};
}

test('any value comes back as it is', async ({pool}) => {
    const executor = pool();

    for (const value of [undefined, null, 0, '', [1], {}, 1n, Symbol('s'), print, executor])
        assert(await executor.limit(async () => value) === value);
});

test('a throw or a rejection is the same error, and frees its place', async ({pool}) => {
    const executor = pool();
    const gerror = new GLib.Error(Gio.IOErrorEnum, Gio.IOErrorEnum.NOT_FOUND, 'gone');

    for (const error of [new TypeError('wrong'), gerror, 'text', undefined]) {
        assert(await rejects(executor.limit(() => Promise.reject(error))) === error);
        assert(await rejects(executor.limit(() => {
            throw error;
        })) === error);
    }
});

test('as many run at once as there are workers', async ({pool}) => {
    const executor = pool(3);
    const full = gate();
    let [nActive, peak] = [0, 0];

    await Promise.all(Array.from({length: 30}, () => executor.limit(async () => {
        peak = Math.max(peak, ++nActive);
        if (nActive === 3)
            full.open();
        await full;
        await settle();
        nActive--;
    })));
    equal(peak, 3);
});

test('priorities order the queue', async ({pool}) => {
    const executor = pool(1, {paused: true});
    const order = [];
    const all = ['LOW', 'NORMAL', 'HIGHEST'].map(name =>
        executor.limit(() => order.push(name), {priority: Tp.Priority[name]}));

    executor.paused = false;
    await Promise.all(all);
    equal(order, ['HIGHEST', 'NORMAL', 'LOW']);
});

for (const [policy, error] of [['ABORT', 'SATURATED'], ['CALLER_RUNS', 'SATURATED'],
    ['DISCARD', 'DISCARDED']]) {
    test(`a full executor with ${policy} gives ${error}`, async ({pool}) => {
        const executor = pool(1, {queueCapacity: 0, rejectionPolicy: Tp.RejectionPolicy[policy]});
        const place = await occupy(executor);

        await rejects(executor.limit(() => 1), executorError(error));
        await rejects(executor.script('/unused.js'), executorError(error));
        place.open();
    });
}

test('a function that is cancelled in the queue is never called', async ({pool}) => {
    const executor = pool();
    const cancellable = new Gio.Cancellable();
    const place = await occupy(executor);
    let nCalls = 0;
    const promise = executor.limit(() => nCalls++, {cancellable});

    cancellable.cancel();
    await rejects(promise, CANCELLED);
    await rejects(executor.limit(() => nCalls++, {cancellable}), CANCELLED);
    place.open();
    equal(await executor.limit(() => nCalls), 0);
});

test('a cancelled function keeps its place until it is over', async ({pool}) => {
    const executor = pool();
    const cancellable = new Gio.Cancellable();
    const events = [];
    const first = executor.limit(async own => {
        cancellable.cancel();
        await cancelled(own);
        await settle();
        events.push('first');
    }, {cancellable});

    await Promise.all([rejects(first, CANCELLED), executor.limit(() => events.push('second'))]);
    equal(events, ['first', 'second']);
});

test('every function that could see a cancellable gets one', async ({pool}) => {
    for (const func of [(...args) => args[0], (cancellable = null) => cancellable, function () {
        return arguments[0];
    }, (first => first).bind(null)])
        assert(await pool().limit(func) instanceof Gio.Cancellable);
});

test('a timeout and shutdown_now() reach the cancellable', async ({pool}) => {
    const executor = pool();

    await rejects(executor.limit(cancelled, {timeoutMs: 20}), TIMED_OUT);
    await rejects(executor.limit(async cancellable => {
        executor.shutdown_now();
        await cancelled(cancellable);
        cancellable.set_error_if_cancelled();
    }), CANCELLED);
    await rejects(executor.limit(() => 1), executorError('SHUT_DOWN'));
});

test('a delay is waited for', async ({pool}) => {
    const start = GLib.get_monotonic_time();
    const options = {delayMs: 20, timeoutMs: Infinity};

    assert(await pool().limit(() => GLib.get_monotonic_time(), options) >= start + 20000);
});

test('the last progress comes before the result', async ({pool}) => {
    const seen = [];

    await pool().limit((_cancellable, report) => {
        report(0.25);
        report(0.75, 'nearly');
    }, {onProgress: (...args) => seen.push(args)});
    equal(seen, [[0.75, 'nearly']]);
});

test('functions and results are let go of', async ({pool}) => {
    const executor = pool();
    const watchers = [];

    // GJS never clears a WeakRef, but a group tells when its owner has gone.
    const track = holder => {
        holder.token = new GObject.Object();
        watchers.push(new Tp.TaskGroup({owner: holder.token}));
        return holder;
    };

    for (let i = 0; i < 20; i++)
        await executor.limit(track(() => track({i})), {onProgress: track(() => i)});

    // The engine may hold on to the latest of each.
    await pollUntil(() => {
        System.gc();
        return watchers.filter(watcher => !watcher.is_closed()).length <= 3;
    });
});

test('a function that queues its successor is let go of', async ({pool}) => {
    const executor = pool();
    const stop = gate();
    const watchers = [];
    const step = () => executor.limit(() => {
        if (watchers.length === 20)
            return stop;

        const owner = new GObject.Object();

        watchers.push(new Tp.TaskGroup({owner}));
        step();

        return owner;
    });

    step();
    await pollUntil(() => {
        System.gc();
        return watchers.length === 20 && watchers.filter(each => !each.is_closed()).length <= 3;
    });
    stop.open();
});

test('a future can be awaited, with Gio._promisify() or without', async ({pool}) => {
    const executor = pool();
    const submit = () => executor.submit_task(Tp.ContextTask.new(future => future.return_void()));

    equal(await submit().wait_async(null), true);
    Gio._promisify(Tp.Future.prototype, 'wait_async');
    equal([await submit().wait_async(null), await wait(submit())], [true, true]);
});

test('run() gives the value of a native task, again and again', async ({pool, write}) => {
    const executor = pool();
    const file = Gio.File.new_for_path(write('data', 'abc'));
    const task = Tp.ChecksumTask.new(file, GLib.ChecksumType.MD5);
    const seen = [];

    equal(await executor.run(task, {name: 'sum', onProgress: fraction => seen.push(fraction)}),
        '900150983cd24fb0d6963f7d28e17f72');
    equal([task.name, seen], ['sum', [1]]);

    file.delete(null);
    await rejects(executor.run(task), [Gio.IOErrorEnum, Gio.IOErrorEnum.NOT_FOUND]);
    equal(seen, [1]);
});

test('a function for a worker is refused, with advice', async ({pool}) => {
    const executor = pool();
    const func = () => {};
    const Subclass = GObject.registerClass(class Subclass extends Tp.Task {
        vfunc_run() {}
    });

    for (const attempt of [
        () => executor.submit(func),
        () => executor.run(func),
        () => executor.run(new Subclass()),
        () => executor.parallel_for(0, 1, 1, func, null),
        () => executor.set_worker_wrapper(func),
        () => Tp.Task.new(func),
        () => Tp.Future.all([]).chain_with(executor, func),
    ]) {
        const {message} = await rejects(attempt, TypeError);

        ['run()', 'limit()', 'script()', 'map()'].forEach(name => contains(message, name));
    }
    equal(executor.taskCount, 0);
});

test('bad arguments are refused', async ({pool}) => {
    const executor = pool();

    contains((await rejects(() => executor.limit(print, {priorty: 1}))).message, 'priorty');
    await rejects(() => executor.limit(Promise.resolve()), TypeError);
    await rejects(() => executor.limit(() => 1, new Gio.Cancellable()), TypeError);
    await rejects(() => executor.limit(() => 1, {onProgress: 1}), TypeError);
    await rejects(() => executor.limit(() => 1, {timeoutMs: -5}), RangeError);
    await rejects(() => executor.limit(() => 1, {priority: 99}));
    await rejects(() => executor.limit(() => 1, {cancellable: 1}));
    await rejects(() => executor.run({}), TypeError);
    await rejects(() => executor.script(() => 1), TypeError);
    await rejects(() => executor.script('/a.js', 'f', 1), TypeError);
    equal(executor.taskCount, 0);
});

await runTests();
