// SPDX-License-Identifier: LGPL-2.1-or-later

// What the JavaScript tests share. They report in TAP.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import System from 'system';

// The same tests run against the override, and against the module that an extension would ship.
export const {default: Tp} = await import(GLib.getenv('TPOOL_MODULE') ?? 'gi://Tp');

Gio._promisify(Gio.Subprocess.prototype, 'communicate_utf8_async');
Gio._promisify(Tp.Executor.prototype, 'close_async');

// While a module awaits at its top level, gjs 1.74 polls without ever sleeping.
GLib.idle_add(GLib.PRIORITY_LOW + 1, () => GLib.MainContext.default().iteration(true) || true);

const PATIENCE = 60 * 1000000;
const tests = [];

export const CANCELLED = [Gio.IOErrorEnum, Gio.IOErrorEnum.CANCELLED];
export const TIMED_OUT = [Gio.IOErrorEnum, Gio.IOErrorEnum.TIMED_OUT];
export const executorError = name => [Tp.ExecutorError, Tp.ExecutorError[name]];
export const scriptError = name => [Tp.ScriptError, Tp.ScriptError[name]];

export const fixture = name =>
    Gio.File.new_for_uri(import.meta.url).get_parent().get_child('fixtures').get_child(name);
export const WORK = fixture('work.js').get_uri();

export function assert(condition, message = 'assertion failed') {
    if (!condition)
        throw new Error(message);
}

export function equal(actual, expected) {
    const [a, b] = [JSON.stringify(actual), JSON.stringify(expected)];

    assert(a === b, `expected ${b}, got ${a}`);
}

export function contains(text, part) {
    assert(text.includes(part), `expected '${part}' in '${text}'`);
}

// `expected` is a class, a pair of domain and code, or left out. Gives the error.
export async function rejects(work, expected) {
    let value;

    try {
        value = await (typeof work === 'function' ? work() : work);
    } catch (error) {
        if (Array.isArray(expected))
            assert(error.matches?.(...expected), `wrong error: ${error}`);
        else if (expected)
            assert(error instanceof expected, `wrong error: ${error}`);

        return error;
    }

    throw new Error(`expected an error, got ${value}`);
}

// A promise with its resolve function as `open`.
export function gate() {
    let open;

    return Object.assign(new Promise(resolve => (open = resolve)), {open});
}

export const signalled = (object, name) => new Promise(resolve => {
    const handler = object.connect(name, (_object, ...args) => {
        object.disconnect(handler);
        resolve(args);
    });
});

export const wait = future =>
    new Promise(resolve => future.wait_async(null, (_source, result) => resolve(result)))
        .then(result => future.wait_finish(result));

export const cancelled = cancellable => new Promise(resolve => cancellable.connect(resolve));

// Lets everything that is pending on the main context happen.
export const settle = () => new Promise(resolve => GLib.idle_add(GLib.PRIORITY_LOW, () => {
    resolve();
    return GLib.SOURCE_REMOVE;
}));

// For what no event announces, such as a process having gone.
export async function pollUntil(condition) {
    const deadline = GLib.get_monotonic_time() + PATIENCE;

    while (!condition()) {
        assert(GLib.get_monotonic_time() < deadline, `never true: ${condition}`);
        await new Promise(resolve => setTimeout(resolve, 2));
    }
}

export function readText(path) {
    return new TextDecoder().decode(GLib.file_get_contents(path)[1]);
}

// An orphan may stay a zombie, in a container whose first process reaps nothing.
export function isRunning(pid) {
    try {
        return !/\) [ZX] /.test(readText(`/proc/${pid}/stat`));
    } catch {
        return false;
    }
}

export async function collect(iterable) {
    const values = [];

    for await (const value of iterable)
        values.push(value);

    return values;
}

export async function spawn(argv) {
    const child = Gio.Subprocess.new(argv,
        Gio.SubprocessFlags.STDOUT_PIPE | Gio.SubprocessFlags.STDERR_PIPE);
    const [stdout, stderr] = await child.communicate_utf8_async(null, null);

    return {stdout, stderr, status: child.get_if_exited() ? child.get_exit_status() : -1};
}

// Runs one function of fixtures/programs.js as a process of its own.
export const runProgram = (...args) =>
    spawn(['gjs', '-m', fixture('programs.js').get_path(), ...args]);

function removeTree(file) {
    const flags = Gio.FileQueryInfoFlags.NOFOLLOW_SYMLINKS;

    if (file.query_file_type(flags, null) === Gio.FileType.DIRECTORY) {
        const children = file.enumerate_children('standard::name', flags, null);

        for (let child; (child = children.iterate(null)[2]);)
            removeTree(child);
    }
    file.delete(null);
}

// The function gets `pool (properties)`, whose executors have to terminate afterwards, and
// `write (name, text, mode)`, which makes a temporary file and gives its path.
export function test(name, func) {
    tests.push({name, func});
}

async function runTest(func) {
    const directory = GLib.dir_make_tmp('tpool-XXXXXX');
    const pools = [];
    const pool = (size = 1, properties = {}) => {
        pools.push(new Tp.Executor({corePoolSize: size, maximumPoolSize: size, ...properties}));
        return pools.at(-1);
    };
    const write = (name, text, mode = 0o644) => {
        const path = `${directory}/${name}`;

        GLib.file_set_contents_full(path, text, GLib.FileSetContentsFlags.CONSISTENT, mode);
        return path;
    };

    try {
        await func({pool, write, directory});
        await Promise.all(pools.map(executor => executor.close_async(PATIENCE, null)));
    } finally {
        removeTree(Gio.File.new_for_path(directory));
    }
}

export async function runTests() {
    const chosen = tests.filter(({name}) => name.includes(System.programArgs[0] ?? ''));
    let hasFailed = false;

    print(`1..${chosen.length}`);
    for (const [index, {name, func}] of chosen.entries()) {
        try {
            await runTest(func);
            print(`ok ${index + 1} - ${name}`);
        } catch (error) {
            hasFailed = true;
            printerr(`${error}\n${error?.stack}`);
            print(`not ok ${index + 1} - ${name}`);
        }
    }

    if (hasFailed)
        System.exit(1);
}

export function getResidentMiB(pid = 'self') {
    return Number(/VmRSS:\s*(\d+)/.exec(readText(`/proc/${pid}/status`))[1]) / 1024;
}
