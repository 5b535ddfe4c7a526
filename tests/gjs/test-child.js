// SPDX-License-Identifier: LGPL-2.1-or-later

// Script tasks: how their children live and die.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';

import {
    CANCELLED, TIMED_OUT, WORK, assert, contains, equal, gate, isRunning, pollUntil, readText,
    rejects, runTests, scriptError, spawn, test,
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

    // The first call imports the module, and so exits from a promise job, as exitLater() does.
    for (const [name, args, reason] of [['exit', [0], 'System.exit()'], ['exit', [3], 'status 3'],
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

for (const [what, commands, name, args = []] of [
    ['exits at once', 'exit 9', 'CRASHED'],
    ['exits without reading a long call', 'exit 9', 'CRASHED', ['x'.repeat(4000000)]],
    ['exits half-way through a reply', "read x <&3; printf '\\036r12' >&3", 'CRASHED'],
    ['sends noise and waits', 'printf x >&3; read x <&3; read x <&3', 'GARBLED'],
    ['replies twice', "read x <&3; printf '\\036r1\\n\\036r2\\n' >&3; read x <&3", 'GARBLED'],
    ['replies with broken JSON', "read x <&3; printf '\\036r{\\n' >&3; read x <&3", 'GARBLED'],
]) {
    test(`a gjs that ${what} gives ${name}`, async ({pool, write, directory}) => {
        write('gjs', `#!/bin/sh\n${commands}\n`, 0o755);
        await withPath(directory,
            () => rejects(pool().script(WORK, 'echo', args), scriptError(name)));
    });
}

await runTests();
