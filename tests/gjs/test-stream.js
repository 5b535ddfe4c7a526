// SPDX-License-Identifier: LGPL-2.1-or-later

import Gio from 'gi://Gio';

import {
    CANCELLED, Tp, WORK, assert, collect, contains, equal, pollUntil, readText, rejects, runTests,
    scriptError, test,
} from './harness.js';

const range = n => [...Array(n).keys()];

test('items come in order, from any kind of generator', async ({pool}) => {
    const executor = pool();

    equal(await collect(executor.stream(WORK, 'each', [range(1000)])), range(1000));
    equal(await collect(executor.stream(WORK, 'eachLater', [range(20)])), range(20));
    equal(await collect(executor.stream(WORK, 'later', [range(3)])), range(3));
    equal(await collect(executor.stream(WORK, 'each', [[]])), []);
});

test('binary items do not overwrite one another', async ({pool}) => {
    const frames = range(30).map(n => new Uint8Array(100000 + n).fill(n));
    const received = await collect(pool().stream(WORK, 'each', [[undefined, ...frames]]));

    assert(received.shift() === undefined);
    equal(received.map(frame => [frame.length, new Set(frame).size, frame[0]]),
        range(30).map(n => [100000 + n, 1, n]));
});

test('a generator waits for its reader, and ends with the loop', async ({pool, write}) => {
    const [executor, other] = [pool(), pool()];
    const path = write('count', '');

    for await (const n of executor.stream(WORK, 'naturals', [path])) {
        await pollUntil(() => Number(readText(path)) >= n + 8);

        // Time enough for a generator that did not wait to make hundreds.
        await other.script(WORK, 'later');
        assert(Number(readText(path)) <= n + 10, `${readText(path)} were made at ${n}`);
        if (n === 5)
            break;
    }
    equal(await executor.script(WORK, 'echo', [1]), 1);
});

for (const [name, makeTarget] of Object.entries({
    'an executor': pool => pool(),
    'a group': pool => new Tp.TaskGroup({executor: pool(4), maxConcurrency: 2}),
})) {
    test(`a loop may await a call that needs its stream's place in ${name}`, async ({pool}) => {
        const target = makeTarget(pool);
        const stream = () => target.stream(WORK, 'each', [range(30)]);
        const echoAll = async () => {
            const values = [];

            for await (const n of stream())
                values.push(await target.script(WORK, 'echo', [await target.limit(() => n)]));

            return values;
        };

        equal(await Promise.all([echoAll(), echoAll()]), [range(30), range(30)]);
        equal(await target.limit(echoAll), range(30));
        equal(await collect(target.map(stream(), n => target.limit(() => n))), range(30));

        const streams = [stream(), stream(), stream()];

        for (const n of [...range(30), undefined]) {
            const items = await Promise.all(streams.map(each => each.next()));

            equal(items.map(({value}) => value), [n, n, n]);
        }
    });
}

test('a stream lends nothing while its loop keeps up', async ({pool}) => {
    const executor = pool();
    const pid = await executor.script(WORK, 'pid');

    equal(await Promise.all([
        collect(executor.stream(WORK, 'eachLater', [range(30)])),
        executor.script(WORK, 'pid'),
    ]), [range(30), pid]);
});

test('a throw comes after the items before it', async ({pool}) => {
    const items = [];
    let progress;
    const error = await rejects(async () => {
        const options = {onProgress: fraction => (progress = fraction)};

        for await (const item of pool().stream(WORK, 'failAfter', [20], options))
            items.push(item);
    }, RangeError);

    equal([items, error.code, progress], [range(20), 'ENOPAGE', 1]);
});

test('no item comes after a cancellation', async ({pool}) => {
    const executor = pool();

    for (const how of ['cancellable', 'cancel', 'close']) {
        for (const length of [3, 100]) {
            const [group, cancellable] = [new Tp.TaskGroup({executor}), new Gio.Cancellable()];
            const items = group.stream(WORK, 'each', [range(length)], {cancellable});

            equal((await items.next()).value, 0);
            if (how === 'cancellable')
                cancellable.cancel();
            else
                group[how]();
            await rejects(items.next(), CANCELLED);
        }
    }
});

test('each mistake has its error', async ({pool}) => {
    const executor = pool();
    const group = new Tp.TaskGroup({executor, keyPolicy: Tp.KeyPolicy.JOIN});
    const check = async (items, expected, part) =>
        contains((await rejects(collect(items), expected)).message, part);

    await check(executor.stream(WORK, 'count'), TypeError, 'generator');
    await check(executor.stream(WORK, 'absent'), scriptError('NO_EXPORT'), 'absent');
    await check(executor.stream(WORK, 'yieldFunction'), scriptError('NOT_JSON'), 'item.echo');
    await check(executor.stream(WORK, 'exit', [3]), scriptError('CRASHED'), 'exit');
    await check(group.stream(WORK, 'each', [[]], {key: 'k'}), TypeError, 'key');
    executor.shutdown();
    await rejects(collect(executor.stream(WORK, 'each', [[]])), Tp.ExecutorError);
});

await runTests();
