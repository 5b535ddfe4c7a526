// SPDX-License-Identifier: LGPL-2.1-or-later

// The typelib without the JavaScript layer, used as it is meant to be. Any critical is fatal here.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import GObject from 'gi://GObject';
import System from 'system';

import {churn} from './fixtures/garbage.js';
import {
    CANCELLED, TIMED_OUT, Tp, WORK, assert, cancelled, equal, executorError, fixture, gate,
    isRunning, pollUntil, rejects, runProgram, runTests, settle, signalled, test, wait,
} from './harness.js';

for (const name of ['run', 'invoke_all', 'invoke_any', 'wait_for_room'])
    Gio._promisify(Tp.Executor.prototype, `${name}_async`);
Gio._promisify(Tp.Map.prototype, 'next_async');
Gio._promisify(Tp.Channel.prototype, 'receive_async');

const FILE = fixture('work.js');
const SUM = GLib.compute_checksum_for_data(GLib.ChecksumType.SHA256, FILE.load_contents(null)[1]);
const checksum = (properties = {}) => new Tp.ChecksumTask({file: FILE, ...properties});
const spinner = () => Tp.ScriptTask.new(WORK, 'spin', null);

test('work runs, and both signals of the executor come', async ({pool}) => {
    const executor = pool(1, {queueCapacity: 1, paused: true});
    const [accepted, refused] = [checksum(), checksum()];
    const events = [];

    assert(executor.limit === undefined, 'the override is loaded');
    executor.connect('task-rejected', (_, task, reason) => events.push([task === refused, reason]));

    const sum = executor.run_async(accepted, null);

    await rejects(() => executor.submit_task(refused), executorError('SATURATED'));
    equal(events, [[true, Tp.RejectReason.SATURATED]]);

    executor.shutdown();
    await signalled(executor, 'terminated');
    equal(await sum, SUM);
});

test('the asynchronous pairs of objects can be promisified', async ({pool}) => {
    const executor = pool(2);
    const map = executor.map_tasks(2, index => index < 3 ? checksum() : null);
    const future = executor.submit_task(checksum());
    const futures = [future];

    await executor.wait_for_room_async(null);
    await wait(future);
    futures.push(...await executor.invoke_all_async([checksum(), checksum()], -1, null));
    futures.push(await executor.invoke_any_async([checksum(), checksum()], -1, null));
    for (let next; (next = await map.next_async(null));)
        futures.push(next);

    System.gc();
    equal(futures.map(each => each.get_value()), Array(7).fill(SUM));
});

test('a context task keeps its future for later', async ({pool}) => {
    const executor = pool();

    for (const value of [1, 'text', {a: 1}, FILE]) {
        const task = Tp.ContextTask.new(async future => {
            await settle();
            System.gc();
            future.return_value(value);
            await settle();
            future.report_progress(1, null);
            future.return_int(2);
        });

        assert(await executor.run_async(task, null) === value);
    }
});

test('a context task that forgets its future fails', async ({pool}) => {
    const outcome = rejects(pool().run_async(Tp.ContextTask.new(() => {}), null),
        executorError('NO_RESULT'));
    const collector = setInterval(System.gc, 5);

    await outcome.finally(() => clearInterval(collector));
});

test('blocking on a context task fails instead of hanging', async ({pool}) => {
    const future = pool().submit_task(Tp.ContextTask.new(own => own.return_void()));

    await rejects(() => future.wait(-1, null), executorError('WOULD_DEADLOCK'));
    await wait(future);
});

test('the future of `finished` can be kept', async ({pool}) => {
    const [executor, task, futures] = [pool(), checksum(), []];

    task.connect('finished', (_, future) => futures.push(future));
    for (let i = 0; i < 5; i++)
        await executor.run_async(task, null);

    System.gc();
    equal(futures.map(future => future.get_value()), Array(5).fill(SUM));
});

test('each cancellable in reach fires here, when a timer thread cancels', async ({pool}) => {
    const executor = pool(3, {paused: true});
    const own = gate();
    const context = Tp.ContextTask.new(future => own.open(
        cancelled(future.get_cancellable()).then(() => future.return_void())));
    const futures = [spinner(), context].map(task => {
        task.timeout = 500000;
        return executor.submit_task(task);
    });
    const fired = futures.map(future => cancelled(future.get_cancellable()));
    const combined = [Tp.Future.all(futures), Tp.Future.any(futures)];

    combined.forEach(future => future.get_cancellable().connect(() => {}));
    executor.paused = false;
    await Promise.all(fired);
    await Promise.all([...futures, ...combined].map(f => rejects(wait(f), TIMED_OUT)));
    await own;
});

test('so does that of a future which a worker cancels', async ({pool}) => {
    const executor = pool(2, {paused: true});
    const [loser, winner] = [spinner(), checksum()];
    const race = executor.invoke_any_async([loser, winner], -1, null);
    const fired = cancelled(loser.get_future().get_cancellable());

    executor.paused = false;
    equal((await race).get_value(), SUM);
    await fired;
});

test('and that of a combined future, which a timer thread cancels', async ({pool}) => {
    const executor = pool();
    const task = spinner();

    task.timeout = 100000;
    const all = Tp.Future.all([executor.submit_task(task)]);
    const outer = Tp.Future.any([all, Tp.Future.all([task.get_future()])]);

    [all, outer].forEach(future => future.get_cancellable().connect(() => {}));
    await rejects(wait(outer), TIMED_OUT);
});

test('every signal and notification comes, under load and garbage collection', async ({pool}) => {
    const executor = pool(1, {
        maximumPoolSize: 4,
        queueCapacity: 16,
        keepAliveTime: 100,
        allowCoreThreadTimeout: true,
        rejectionPolicy: Tp.RejectionPolicy.DISCARD_OLDEST,
    });
    const group = new Tp.TaskGroup({executor});
    const seen = new Set();
    let nFinished = 0;
    const listen = (object, prefix, ...names) => {
        object.connect('notify', (_, pspec) => seen.add(`${prefix}:${pspec.name}`));
        names.forEach(name => object.connect(name, () => seen.add(name)));
    };

    listen(executor, 'executor', 'task-rejected', 'terminated');
    listen(group, 'group', 'drained');

    for (let i = 0; i < 3000; i++) {
        const task = i % 2 ? checksum() : Tp.ContextTask.new(future => {
            future.report_progress(0.5, 'half');
            future.get_cancellable().connect(() => {});
            future.return_value({i});
        });

        listen(task, 'task', 'finished');
        task.connect('finished', () => nFinished++);
        task.set({key: `${i % 50}`, timeout: i % 7 ? -1 : 1, delay: i % 11 ? 0 : 1});
        group.submit_task(task).get_cancellable().connect(() => {});

        if (i % 13 === 0)
            task.cancel();
        if (i % 30 === 0)
            await settle();
        if (i % 100 === 0)
            System.gc();
    }

    await signalled(group, 'drained');
    executor.shutdown();
    await signalled(executor, 'terminated');

    const readOnly = (type, prefix) => GObject.Object.list_properties.call(type)
        .filter(pspec => !(pspec.flags & GObject.ParamFlags.WRITABLE))
        .map(pspec => `${prefix}:${pspec.name}`);
    const expected = ['task-rejected', 'terminated', 'drained', 'finished',
        ...readOnly(Tp.Executor, 'executor'), ...readOnly(Tp.TaskGroup, 'group'),
        ...readOnly(Tp.Task, 'task')];

    equal(expected.filter(name => !seen.has(name)), []);
    equal(nFinished, 3000);
});

test('work goes on when every reference to it is dropped', async () => {
    const Subclass = GObject.registerClass(class Subclass extends Tp.Executor {});
    const done = gate();
    let nLeft = 30 * 20;

    for (let i = 0; i < 30; i++) {
        const Class = i % 2 ? Subclass : Tp.Executor;
        const executor = new Class({corePoolSize: 2, paused: i % 3 === 0});
        const group = new Tp.TaskGroup({executor, maxConcurrency: 1});

        executor.connect('notify', () => {});
        group.connect('notify', () => {});
        for (let j = 0; j < 20; j++) {
            const task = checksum({cancellable: new Gio.Cancellable(), delay: j});

            task.cancellable.connect(() => {});
            task.connect('finished', () => --nLeft || done.open());
            group.submit_task(task);
        }
        executor.paused = false;
        System.gc();
    }

    const collector = setInterval(System.gc, 1);

    await done.finally(() => clearInterval(collector));
});

test('a group closes when its owner is collected', async ({pool}) => {
    const group = new Tp.TaskGroup({executor: pool(), owner: new GObject.Object()});
    const task = spinner();

    task.group = group;
    const outcome = rejects(group.executor.run_async(task, null), CANCELLED);

    task.get_future().get_cancellable().connect(() => {});
    await pollUntil(() => System.gc() ?? group.is_closed());
    await outcome;
});

test('tasks that never started come back as themselves', async ({pool}) => {
    const executor = pool(1, {paused: true});
    const tasks = [checksum(), Tp.ContextTask.new(future => future.return_int(7))];

    tasks.forEach(task => executor.submit_task(task));
    const unstarted = executor.shutdown_now();

    assert(unstarted.length === 2 && unstarted.every((task, i) => task === tasks[i]));
    equal(await Promise.all(unstarted.map(task => pool().run_async(task, null))), [SUM, 7]);
});

for (const [how, expected] of [['returns', 0], ['exits', 0], ['is-killed', -1]]) {
    test(`a program that ${how} with work pending leaves no child`, async () => {
        const {stdout, stderr, status} = await runProgram(how);

        equal({stderr, status}, {stderr: '', status: expected});
        assert(Number(stdout) > 0);
        await pollUntil(() => !isRunning(Number(stdout)));
    });
}

test('a channel carries values, and refuses what a collection would free', async () => {
    const channel = new Tp.Channel();

    for (const value of [1, 2.5, 'text'])
        channel.send(value, 0, null);
    await rejects(() => channel.send({}, 0, null),
        [Gio.IOErrorEnum, Gio.IOErrorEnum.INVALID_ARGUMENT]);
    channel.close();
    System.gc();

    equal(await channel.receive_async(0, null), [1, 2.5, 'text']);
    equal(await channel.receive_async(0, null), []);
});

test('no callback is dropped under heavy allocation', async ({pool}) => {
    const executor = pool(2);

    for (let round = 0; round < 20; round++) {
        await Promise.all(Array.from({length: 500}, async () => {
            equal(await executor.run_async(Tp.ChecksumTask.new(FILE, GLib.ChecksumType.SHA256),
                null), SUM);
            churn();
        }));
    }
});

test('an event that JavaScript does not acknowledge is sent again', async ({pool}) => {
    const {START, SUCCEEDED} = Tp.JsEvent;
    const finished = gate();
    const events = [];

    Tp.js_set_handler((event, id) => {
        if (events.push(event) % 3 !== 0)
            return false;

        if (event === START)
            Tp.js_return(id, false);
        else
            finished.open();

        return true;
    });
    Tp.js_submit(1, pool(), null, null, null, false);
    await finished;
    equal(events, [START, START, START, SUCCEEDED, SUCCEEDED, SUCCEEDED]);
});

await runTests();
