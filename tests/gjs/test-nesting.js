// SPDX-License-Identifier: LGPL-2.1-or-later

// A function of limit() that waits for other calls lends them its place, and no other does.

import {
    Tp, WORK, assert, collect, equal, executorError, gate, rejects, runTests, settle, test,
} from './harness.js';

// Counts the functions that are working, as opposed to waiting for other calls.
class Gauge {
    nWorking = 0;
    peak = 0;

    async work() {
        this.peak = Math.max(this.peak, ++this.nWorking);
        await settle();
        this.nWorking--;
    }
}

const TARGETS = {
    'an executor': (pool, limit) => pool(limit),
    'a group': (pool, limit) => new Tp.TaskGroup({executor: pool(8), maxConcurrency: limit}),
};

for (const [name, makeTarget] of Object.entries(TARGETS)) {
    test(`a tree is walked within the limit of ${name}`, async ({pool}) => {
        const target = makeTarget(pool, 3);
        const gauge = new Gauge();
        const walk = depth => target.limit(async () => {
            await gauge.work();

            const counts = await Promise.all(Array.from({length: depth && 4},
                () => walk(depth - 1)));

            await gauge.work();

            return counts.reduce((sum, count) => sum + count, 1);
        });

        equal([await walk(3), gauge.peak], [85, 3]);
    });

    test(`a call that is awaited while ${name} is paused starts later`, async ({pool}) => {
        const target = makeTarget(pool, 2);
        const [bothStarted, bothWait] = [gate(), gate()];
        let [nStarted, nInner] = [0, 0];
        const outer = () => target.limit(async () => {
            if (++nStarted === 2)
                bothStarted.open();
            await bothStarted;
            target.paused = true;
            settle().then(bothWait.open);
            await target.limit(() => nInner++);
        });
        const both = Promise.all([outer(), outer()]);

        await bothWait;
        equal(nInner, 0);
        target.set({paused: false});
        await both;
    });

    test(`calls that are not awaited wait their turn in ${name}`, async ({pool}) => {
        const target = makeTarget(pool, 2);
        const [gauge, finished] = [new Gauge(), gate()];
        let nLeft = 31;
        const crawl = depth => target.limit(async () => {
            for (let i = 0; i < (depth && 2); i++)
                crawl(depth - 1).catch(logError);
            await gauge.work();
            if (--nLeft === 0)
                finished.open();
        });

        crawl(4);
        await finished;
        equal(gauge.peak, 2);
    });
}

test('calls from outside get no place from a function that waits', async ({pool}) => {
    const executor = pool();
    const order = [];
    const started = gate();
    const outer = executor.limit(async () => {
        await started;
        await executor.limit(() => order.push('inner'));
        order.push('outer');
    });

    await settle();

    const other = executor.limit(() => order.push('other'));

    other.then(() => {});
    started.open();
    await Promise.all([outer, other]);
    equal(order, ['inner', 'outer', 'other']);
});

test('every way of waiting is lent to', async ({pool}) => {
    const [executor, another] = [pool(), pool()];
    const inner = options => executor.limit(() => 1, options);
    const earlier = inner();
    const helper = async () => {
        await settle();
        return inner();
    };

    for (const func of [
        () => inner(),
        async () => inner(),
        async () => await helper(),
        () => inner().catch(logError).finally(() => {}),
        () => Promise.race([inner()]),
        () => new Promise(resolve => inner().then(resolve)),
        cancellable => settle().then(() => inner({cancellable})),
        () => inner().then(() => inner()).then(() => inner()),
        async () => inner().then(() => Promise.all([inner()])).then(([value]) => value),
        async () => await inner().then(helper),
        () => executor.limit(() => Promise.reject(0)).catch(() => inner()),
        () => inner().finally(() => inner()),
        () => earlier.then(() => inner()),
        () => inner({delayMs: 30}),
        () => executor.script(WORK, 'echo', [1]),
        async () => (await collect(executor.stream(WORK, 'each', [[1]])))[0],
        async () => (await collect(executor.map([1, 2, 3], () => inner())))[2],
        async () => await another.limit(helper),
    ])
        equal(await executor.limit(func), 1);
});

test('a call that another function has made is lent to', async ({pool}) => {
    const executor = pool();
    const made = gate();
    const waiting = executor.limit(async () => await (await made).promise);

    await settle();
    made.open({promise: executor.limit(() => 1)});
    equal(await waiting, 1);
});

test('a call that a function returns is lent to, whoever has made it', async ({pool}) => {
    const executor = pool();
    const first = executor.limit(() => second);
    const second = executor.limit(() => 1);

    equal(await first, 1);
});

test('a chain that its function does not wait for gets no place', async ({pool}) => {
    const [executor, another] = [pool(), pool()];
    const order = [];
    let chain;

    await executor.limit(async () => {
        const made = gate();

        chain = another.limit(() => {}).then(() => {
            made.open();
            return executor.limit(() => order.push('inner'));
        }).finally(() => order.push('finally'));
        await made;
        await another.script(WORK);
        order.push('outer');
    });
    await chain;
    equal(order, ['outer', 'inner', 'finally']);
});

test('a slot is lent through a call that is outside the group', async ({pool}) => {
    const executor = pool(2);
    const group = new Tp.TaskGroup({executor, maxConcurrency: 2});
    const outer = () => group.limit(() => executor.limit(() => group.limit(() => 1)));

    equal(await Promise.all([outer(), outer()]), [1, 1]);
});

test('a chain of two thousand calls ends', async ({pool}) => {
    const executor = pool();
    const descend = n => executor.limit(async () => n && 1 + await descend(n - 1));

    equal(await descend(2000), 2000);
    assert(executor.largestPoolSize <= 1);
});

test('a serial group refuses to lend', async ({pool}) => {
    const group = new Tp.TaskGroup({executor: pool(2), maxConcurrency: 1});
    const inner = () => group.limit(() => 1);

    // Where the function itself waits, the refusal comes before any timer.
    for (const makeFunction of [
        call => call,
        call => async () => await call(),
        call => async () => {
            await settle();
            await call().then(print);
        },
    ]) {
        const order = [];

        await rejects(group.limit(makeFunction(() => {
            const promise = inner();

            setTimeout(() => order.push('timer'));
            promise.catch(() => order.push('refusal'));

            return promise;
        })), executorError('WOULD_DEADLOCK'));
        equal(order[0], 'refusal');
    }

    await rejects(group.limit(async () => {
        await Promise.all([inner()]);
    }), executorError('WOULD_DEADLOCK'));
    equal(await group.limit(async () => await Promise.race([inner(), settle().then(() => 2)])), 2);

    // A function that does not wait may queue more.
    const awaitLater = async () => await group.limit(() => 2);
    const {later} = await group.limit(() => ({later: awaitLater()}));

    equal(await later, 2);
});

await runTests();
