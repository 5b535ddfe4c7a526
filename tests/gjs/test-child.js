// SPDX-License-Identifier: LGPL-2.1-or-later

// Script tasks: how their children live and die.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';

import {
    CANCELLED, TIMED_OUT, WORK, assert, contains, equal, gate, getResidentMiB, isRunning, pollUntil,
    readText, rejects, runProgram, runTests, scriptError, spawn, test,
} from './harness.js';

const isReaped = pid => !GLib.file_test(`/proc/${pid}`, GLib.FileTest.EXISTS);

// Gives the process ID that the function reports, once it is in its loop.
async function startSpinning(executor, options = {}, name = 'spin') {
    const started = gate();
    const promise = executor.script(WORK, name, [],
        {...options, onProgress: (_fraction, text) => started.open(Number(text))});

    return {promise, pid: await started};
}

// The pool is idle on both sides, so no thread reads the environment while it changes.
async function withPath(path, func) {
    const original = GLib.getenv('PATH');

    GLib.setenv('PATH', path, true);
    try {
        return await func();
    } finally {
        GLib.setenv('PATH', original, true);
    }
}

test('a crash fails that task alone', async ({pool}) => {
    const executor = pool();

    for (const [name, args, reason] of [['exit', [0], 'status 0'], ['exit', [3], 'status 3'],
        ['exitLater', [4], 'System.exit()'], ['killSelf', [], 'signal 15']]) {
        const [crash, next] = [executor.script(WORK, name, args), executor.script(WORK, 'count')];

        contains((await rejects(crash, scriptError('CRASHED'))).message, reason);
        equal(await next, 1);
    }
});

test('a crash is noticed though the script has started a process', async ({pool}) => {
    const executor = pool();
    const sleeper = await executor.script(WORK, 'startSleeper');

    await rejects(executor.script(WORK, 'exit', [1]), scriptError('CRASHED'));
    await pollUntil(() => !isRunning(sleeper));
});

test('a child that died while idle is replaced', async ({pool}) => {
    const executor = pool();
    const pid = await executor.script(WORK, 'pid');

    await spawn(['sh', '-c', 'kill -KILL "$0"', String(pid)]);
    await pollUntil(() => /\(zombie\).*Threads:\t1\n/s.test(readText(`/proc/${pid}/status`)));
    assert(await executor.script(WORK, 'pid') !== pid);
    assert(isReaped(pid));
});

test('cancelling kills the child and what it has started', async ({pool}) => {
    const executor = pool();
    const cancellable = new Gio.Cancellable();
    const child = await executor.script(WORK, 'pid');
    const {promise, pid} = await startSpinning(executor, {cancellable}, 'spinWithSleeper');

    cancellable.cancel();
    await rejects(promise, CANCELLED);
    assert(isReaped(child));
    await pollUntil(() => !isRunning(pid));
    equal(await executor.script(WORK, 'count'), 1);
});

test('a timeout kills the child', async ({pool}) => {
    const executor = pool();
    const pid = await executor.script(WORK, 'pid');

    await rejects(executor.script(WORK, 'spin', [], {timeoutMs: 200}), TIMED_OUT);
    assert(await executor.script(WORK, 'pid') !== pid && isReaped(pid));
});

test('start-up is outside the timeout, but cannot take for ever', async ({pool, write}) => {
    const slow = write('slow.js',
        'await new Promise(resolve => setTimeout(resolve, 600)); export default () => 1;');
    const stuck = write('stuck.js', 'await new Promise(() => {});');
    const options = {timeoutMs: 400};

    await Promise.all([
        pool().script(slow, 'default', [], options),
        rejects(pool().script(stuck, 'default', [], options), TIMED_OUT),
    ]);
});

test('shutdown_now() kills the child', async ({pool}) => {
    const executor = pool();
    const {promise, pid} = await startSpinning(executor);

    executor.shutdown_now();
    await rejects(promise, CANCELLED);
    assert(isReaped(pid));
});

test('a child ends with its worker', async ({pool}) => {
    const executor = pool();
    const retired = await executor.script(WORK, 'pid');

    executor.set({keepAliveTime: 1000, allowCoreThreadTimeout: true});
    await pollUntil(() => isReaped(retired));

    executor.allowCoreThreadTimeout = false;
    const last = await executor.script(WORK, 'pid');

    await executor.close_async(-1, null);
    assert(isReaped(last));
});

test('a child inherits no descriptor, and has its own process group', async ({pool, write}) => {
    const path = write('private', '');
    const stream = Gio.File.new_for_path(path).read(null);
    const pid = await pool().script(WORK, 'pid');
    const {stdout} = await spawn(['ls', '-l', `/proc/${pid}/fd`]);

    contains(stdout, '0 -> /dev/null');
    assert(!stdout.includes(path));
    equal(readText(`/proc/${pid}/stat`).split(' ')[4], String(pid));
    stream.close(null);
});

test('a child sleeps while it is idle, and while its function waits', async ({pool}) => {
    const executor = pool();
    const cancellable = new Gio.Cancellable();
    const pid = await executor.script(WORK, 'pid');
    const isAsleep = () => readText(`/proc/${pid}/stat`).includes(') S ');

    await pollUntil(isAsleep);

    const {promise} = await startSpinning(executor, {cancellable}, 'hang');

    await pollUntil(isAsleep);
    cancellable.cancel();
    await rejects(promise, CANCELLED);
});

test('a missing gjs is named, and looked for again', async ({pool, directory}) => {
    const executor = pool();
    const error = await withPath(directory,
        () => rejects(executor.script(WORK), scriptError('SPAWN_FAILED')));

    contains(error.message, 'gjs');
    equal(await executor.script(WORK), 'default');
});

test('what a script has started ends with the program', async () => {
    for (const signal of ['INT', 'TERM', 'KILL']) {
        const sleeper = Number((await runProgram('is-signalled', signal)).stdout);

        assert(sleeper > 0);
        await pollUntil(() => !isRunning(sleeper));
    }
});

test('a child is replaced after so many calls', async ({pool}) => {
    const executor = pool();
    const counts = [];

    for (let i = 0; i < 7; i++)
        counts.push(await executor.script(WORK, 'count', [], {maxChildCalls: 3}));
    equal(counts, [1, 2, 3, 1, 2, 3, 1]);
});

test('a child is replaced above so much memory', async ({pool}) => {
    const executor = pool();
    const first = await executor.script(WORK, 'pid');
    const options = {maxChildBytes: (getResidentMiB(first) + 40) * 2 ** 20};

    equal(await executor.script(WORK, 'grow', [1], options), first);
    equal(await executor.script(WORK, 'grow', [60], options), first);
    assert(isReaped(first));
    assert(await executor.script(WORK, 'pid') !== first);
});

const IMPORTED = "read x <&3; printf '\\036r0 \\n' >&3";
const replying = reply => `${IMPORTED}; read x <&3; printf '${reply}' >&3; read x <&3`;

for (const [what, commands, name, args = []] of [
    ['exits at once', 'exit 9', 'CRASHED'],
    ['exits without reading a long call', IMPORTED, 'CRASHED', ['x'.repeat(4000000)]],
    ['exits half-way through a reply', "read x <&3; printf '\\036r0 12' >&3", 'CRASHED'],
    ['sends noise and waits', 'printf x >&3; read x <&3; read x <&3', 'GARBLED'],
    ['replies twice', replying('\\036r0 =[1]\\n\\036r0 =[2]\\n'), 'GARBLED'],
    ['replies with broken JSON', replying('\\036r0 ={\\n'), 'GARBLED'],
    ['replies with no text', replying('\\036r0 \\n'), 'GARBLED'],
    ['claims data that is not there', replying('\\036r99 =[1]\\n'), 'GARBLED'],
    ['claims too much data', replying('\\036r99999999999 =[1]\\n'), 'TOO_LARGE'],
    ['yields to a plain call', replying('\\036y0 =[1]\\n'), 'GARBLED'],
]) {
    test(`a gjs that ${what} gives ${name}`, async ({pool, write, directory}) => {
        write('gjs', `#!/bin/sh\n${commands}\n`, 0o755);
        await withPath(directory,
            () => rejects(pool().script(WORK, 'echo', args), scriptError(name)));
    });
}

await runTests();
