// SPDX-License-Identifier: LGPL-2.1-or-later

// Usage: gjs -m bench.js --list
//        gjs -m bench.js CASE IMPL N
//
// Takes one measurement of size N, and prints its time as JSON. The cases that list Piscina are
// measured for it by piscina.cjs.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import System from 'system';

import Tp from '../../../introspection/gjs/tpool.js';
import {scramble} from './work.js';

Gio._promisify(Tp.Executor.prototype, 'invoke_all_async');

const N_WORKERS = 2;
const N_WARM_UP_CALLS = 200;
const FRAME_SIZE = 8 << 20;
const WORK = GLib.Uri.resolve_relative(import.meta.url, 'work.js', GLib.UriFlags.ENCODED);

const pool = Tp.Executor.new_fixed(N_WORKERS);
const smallFile = Gio.File.new_for_uri(WORK);

const times = (n, func) => Array.from({length: n}, (_, i) => func(i));
const all = (n, func) => Promise.all(times(n, func));
const checksum = () => Tp.ChecksumTask.new(smallFile, GLib.ChecksumType.SHA256);

// Each of the first tasks starts a worker, so that every child is up and has compiled the function.
const warmChildren = () => all(2 * N_WORKERS, i => pool.script(WORK, 'scramble', [i]));
const warmCalls = () => all(N_WARM_UP_CALLS, () => pool.script(WORK, 'nothing'));

// The least that a program would write in place of limit().
function makeSemaphore(nPlaces) {
    const waiting = [];
    let [nFree, first] = [nPlaces, 0];

    return async func => {
        if (--nFree < 0)
            await new Promise(resolve => waiting.push(resolve));
        try {
            return await func();
        } finally {
            if (++nFree <= 0)
                waiting[first++]();
        }
    };
}

async function drain(results) {
    while (!(await results.next()).done)
        continue;
}

const limitAll = limit => ({run: n => all(n, i => limit(async () => i))});

let frame;

const echoFrames = {
    prepare() {
        frame = new Uint8Array(FRAME_SIZE).fill(1);
        return warmCalls();
    },
    async run(n) {
        for (let i = 0; i < n; i++) {
            if ((await pool.script(WORK, 'echo', [frame]))[FRAME_SIZE - 1] !== 1)
                throw new Error('The frame has not come back');
        }
    },
};

// Gives the longest gap between the ticks of a 1 ms timer.
async function measureStall(run) {
    let [last, longest] = [GLib.get_monotonic_time(), 0];
    const timer = GLib.timeout_add(GLib.PRIORITY_DEFAULT, 1, () => {
        const now = GLib.get_monotonic_time();

        [last, longest] = [now, Math.max(longest, now - last)];

        return GLib.SOURCE_CONTINUE;
    });

    await run();
    GLib.source_remove(timer);

    return {stall: longest / 1e6};
}

const cases = {
    'script-cpu': {
        tpool: {prepare: warmChildren, run: n => all(n, i => pool.script(WORK, 'scramble', [i]))},
        'main-thread': {prepare: () => times(2, scramble), run: n => times(n, scramble)},
    },
    'script-call': {
        tpool: {
            prepare: warmCalls,
            async run(n) {
                for (let i = 0; i < n; i++)
                    await pool.script(WORK, 'nothing');
            },
        },
        Piscina: null,
    },
    'script-calls': {
        tpool: {prepare: warmCalls, run: n => all(n, () => pool.script(WORK, 'nothing'))},
        Piscina: null,
    },
    'script-echo': {tpool: echoFrames, Piscina: null},
    'script-echo-stall': {tpool: {...echoFrames, run: n => measureStall(() => echoFrames.run(n))}},
    stream: {
        tpool: {prepare: warmCalls, run: n => drain(pool.stream(WORK, 'count', [n]))},
    },
    limit: {
        tpool: limitAll(func => pool.limit(func)),
        semaphore: limitAll(makeSemaphore(N_WORKERS)),
    },
    run: {tpool: {run: n => all(n, () => pool.run(checksum()))}},
    map: {tpool: {run: n => drain(pool.map(Array(n).keys(), checksum))}},
    groups: {
        tpool: {
            run(n) {
                const serial = new Tp.TaskGroup({executor: pool, maxConcurrency: 1});

                return all(n, () => serial.run(checksum()));
            },
        },
    },
    keys: {
        tpool: {
            run(n) {
                const joining = new Tp.TaskGroup({executor: pool, keyPolicy: Tp.KeyPolicy.JOIN});

                return all(n, i => joining.run(checksum(), {key: String(i % 100)}));
            },
        },
    },
    timers: {
        tpool: {run: n => all(n, i => pool.run(checksum(), {delayMs: (1 + i % 1000) / 1000}))},
    },
    'invoke-all': {tpool: {run: n => pool.invoke_all_async(times(n, checksum), -1, null)}},
    progress: {
        tpool: {
            prepare: warmChildren,
            run: n => pool.script(WORK, 'report', [n], {onProgress: () => {}}),
        },
    },
};

async function measure({prepare, run}, n) {
    await prepare?.();

    const start = GLib.get_monotonic_time();
    const stall = (await run(n))?.stall;

    print(JSON.stringify({seconds: (GLib.get_monotonic_time() - start) / 1e6, stall}));
}

const [name, implementation, size] = System.programArgs;
const chosen = cases[name]?.[implementation];

if (name === '--list') {
    for (const [each, implementations] of Object.entries(cases))
        print(each, Object.keys(implementations).join(','));
} else if (chosen && Number(size) > 0) {
    // Not a top-level await, during which gjs 1.74 keeps a core busy.
    const loop = new GLib.MainLoop(null, false);
    let status = 1;

    measure(chosen, Number(size)).then(() => (status = 0), logError).finally(() => loop.quit());
    loop.run();
    System.exit(status);
} else {
    printerr('Usage: bench.js --list | bench.js CASE IMPL N');
    System.exit(2);
}
