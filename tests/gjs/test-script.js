// SPDX-License-Identifier: LGPL-2.1-or-later

// Script tasks: what goes to a child and what comes back.

import Gio from 'gi://Gio';

import {
    Tp, WORK, assert, contains, equal, fixture, rejects, runProgram, runTests, scriptError, spawn,
    test,
} from './harness.js';

const MIB = 1024 * 1024;

test('arguments and results arrive, and none is run as code', async ({pool}) => {
    const executor = pool();
    const values = [null, true, -1.5e300, '', 'a\nb\r\0\x1e %20 \u2028\u2029 😀 \ud800', [[]],
        {a: {b: 1}}, '"); System.exit(1); ("', '$(exit) `exit` ${exit()}'];

    for (const value of values) {
        equal(await executor.script(WORK, 'echo', [value]), value);
        equal(await executor.script(WORK, 'later', [value]), value);
    }
    equal(await executor.script(WORK, 'list', values), values);
    assert(await executor.script(WORK, 'echo') === undefined);
    equal(await executor.script(WORK), 'default');
    equal(await executor.run(Tp.ScriptTask.new(WORK, 'list', '[\r\n 1,\n 2\n]\n')), '[1,2]');
});

test('a module is a URI, a path or a file, of any name', async ({pool, write}) => {
    const executor = pool();
    const source = 'const f = () => 7; export {f as "odd %\\n name"};';

    equal(await executor.script(fixture('work.js')), 'default');

    for (const name of ['a b.js', '-c', "$(x) `y` 'q\".js", 'ü#?%20.js', 'new\nline\\.js']) {
        const file = Gio.File.new_for_path(write(name, source));

        for (const module of [file, file.get_uri(), file.get_path()])
            equal(await executor.script(module, 'odd %\n name'), 7);
    }
});

test('workers run in parallel, each with a child of its own', async ({pool, directory}) => {
    const executor = pool(2);
    const paths = [`${directory}/a`, `${directory}/b`];
    const pids = await Promise.all([paths, [...paths].reverse()].map(
        args => executor.script(WORK, 'meet', args)));

    assert(pids[0] !== pids[1]);
});

test('what a script prints is only printed', async () => {
    const forged = '\x1er"forged"\n';

    equal(await runProgram('prints'), {stdout: `${forged}real\n`, stderr: forged, status: 0});
});

test('a throw keeps its type, name, fields, cause and stack', async ({pool}) => {
    const executor = pool();

    for (const name of ['fail', 'failLater']) {
        const error = await rejects(executor.script(WORK, name, ['100%\nwrong\0 \ud800']),
            scriptError('THROWN'));

        assert(error instanceof RangeError && !error.matches(...scriptError('CRASHED')));
        equal(error.message, '100%\nwrong\0 \ud800');
        assert(error.stack.startsWith(`fail@${WORK}:`) && !error.stack.includes('/dev/fd'));
    }

    const error = await rejects(executor.script(WORK, 'failWithFields'), RangeError);

    equal({...error},
        {name: 'PageError', code: 'ENOPAGE', page: 7, bytes: {0: 1}, retry: '[a function]'});
    assert(error.cause instanceof TypeError);
    equal([error.cause.message, error.cause.cause], ['inner', 'root']);

    for (const value of ['text', null, {a: 1}])
        equal(await rejects(executor.script(WORK, 'throwValue', [value])), value);

    const {message} = await rejects(executor.run(Tp.ScriptTask.new(WORK, 'fail', '["1%\\n"]')),
        scriptError('THROWN'));

    contains(message, `RangeError: 1%\n\nfail@${WORK}:`);
    contains((await rejects(executor.script(WORK, 'recurse'))).message, 'recursion');
    await rejects(executor.script(WORK, 'readMissing'),
        [Gio.IOErrorEnum, Gio.IOErrorEnum.NOT_FOUND]);
});

for (const kind of ['setTimeout', 'setInterval', 'an async timer', 'an idle', 'a Gio callback',
    'a promise']) {
    test(`a throw in ${kind} rejects the call, and the next has a fresh child`, async ({pool}) => {
        const executor = pool();

        equal(await executor.script(WORK, 'count'), 1);

        const error = await rejects(executor.script(WORK, 'throwIn', [kind]),
            scriptError('THROWN'));

        // GJS does not tell what a promise was rejected with.
        equal(String(error), kind === 'a promise'
            ? 'Error: Unhandled promise rejection' : 'RangeError: from a callback');
        contains(error.stack, WORK);
        equal(await executor.script(WORK, 'count'), 1);
    });
}

test('a rejection may be handled later', async ({pool}) => {
    equal(await pool().script(WORK, 'catchLate'), 'handled late');
});

test('logError(), and the timer of a call that is over, fail no call', async () => {
    const {stdout, stderr} = await runProgram('logs-late-throws');

    equal(stdout, 'fine\n');
    ['only logged', 'too late'].forEach(part => contains(stderr, part));
});

test('modules and their data may be resources', async ({pool, write, directory}) => {
    const executor = pool();
    const register = async files => {
        const list = Object.entries(files).map(([name, text], i) =>
            `<file alias="${name}" compressed="${i === 0}">${write(`${i}`, text)}</file>`);

        write('all.xml', `<gresources><gresource prefix="/org/example">${list.join('')}
            </gresource></gresources>`);
        await spawn(['glib-compile-resources', `${directory}/all.xml`]);
        Gio.resources_register(Gio.Resource.new_from_data(
            Gio.File.new_for_path(`${directory}/all.gresource`).load_bytes(null)[0]));
    };

    await register({
        'js/main.js': `import Gio from 'gi://Gio'; import {two} from '../lib/ü.js';
            export default async () => [two, (await import('./three.js')).default, import.meta.url,
                Gio.resources_lookup_data('/org/example/data', 0).get_size(),
                Gio.resources_enumerate_children('/org/example', 0).sort()];`,
        'js/three.js': 'export default 3;',
        'lib/ü.js': 'export const two = 2;',
        'data': '12345',
    });

    const uri = 'resource:///org/example/js/main.js';

    equal(await executor.script(uri), [2, 3, uri, 5, ['data', 'js/', 'lib/']]);
    await rejects(executor.script('resource:///org/example/absent.js'), scriptError('IMPORT'));

    await register({'plugin.js': "export {default} from './js/main.js';"});
    equal((await executor.script(Gio.File.new_for_uri('resource:///org/example/plugin.js')))[0], 2);
});

test('each mistake has its error, and the child goes on', async ({pool, write}) => {
    const executor = pool();
    const check = async (promise, name, part) =>
        contains((await rejects(promise, scriptError(name))).message, part);

    equal(await executor.script(WORK, 'count'), 1);

    await check(executor.script('/nonexistent/work.js'), 'IMPORT', '/nonexistent/work.js');
    await check(executor.script('work.js'), 'IMPORT', 'absolute');
    await check(executor.script('unknown:work.js'), 'IMPORT', 'unknown:work.js');
    await check(executor.run(new Tp.ScriptTask()), 'IMPORT', 'URI');
    await check(executor.script(write('syntax.js', '\nlet = = 1')), 'IMPORT', 'syntax.js:2');
    await check(executor.script(write('throws.js', 'throw Error("early")')), 'IMPORT', 'early');
    await check(executor.script(WORK, 'absent'), 'NO_EXPORT', 'absent');
    await check(executor.script(WORK, ''), 'NO_EXPORT', "''");
    await check(executor.script(WORK, 'notAFunction'), 'NO_EXPORT', 'notAFunction');
    await check(executor.script(WORK, 'constructor'), 'NO_EXPORT', 'constructor');
    await check(executor.run(Tp.ScriptTask.new(WORK, 'bigInt', null)), 'NOT_JSON', 'bigInt');
    await check(executor.script(WORK, 'aFunction'), 'NOT_JSON', 'result is a function');
    for (const json of ['', '{}', '[1', '["a\nb"]', '[exit(1)]'])
        await check(executor.run(Tp.ScriptTask.new(WORK, 'echo', json)), 'NOT_JSON', 'arguments');

    equal(await executor.script(WORK, 'count'), 2);
});

test('a module may await at its top level', async ({pool, write}) => {
    const path = write('slow.js',
        'const n = await new Promise(r => setTimeout(r, 1, 3)); export default () => n;');

    equal(await pool().script(path), 3);
});

test('progress is reported, and only for its own call', async ({pool}) => {
    const executor = pool();
    const seen = [];
    const options = {onProgress: (...args) => seen.push(args)};

    await executor.script(WORK, 'report', [[[-1], [1e-9], ['x'], [7, 'a\n%b ü']]], options);
    equal(seen.splice(0).at(-1), [1, 'a\n%b ü']);

    await executor.script(WORK, 'keepContext');
    await executor.script(WORK, 'reportForLastCall', [], options);
    equal(seen, []);
});

test('64 MiB pass both ways, and more than the limit does not', async ({pool}) => {
    const executor = pool();
    const text = 'x'.repeat(64 * MIB);

    assert(await executor.script(WORK, 'echo', [text]) === text);

    equal(Tp.SCRIPT_MAX_MESSAGE_SIZE, 128 * MIB);
    await rejects(executor.script(WORK, 'echo', [text + text]), scriptError('TOO_LARGE'));
    await rejects(executor.script(WORK, 'repeat', ['x', 128 * MIB]), scriptError('TOO_LARGE'));
    await rejects(executor.script(WORK, 'echo', [new ArrayBuffer(128 * MIB)]),
        scriptError('TOO_LARGE'));
    await rejects(executor.script(WORK, 'zeros', [128 * MIB + 1]), scriptError('TOO_LARGE'));
    equal(await executor.script(WORK, 'echo', [1]), 1);
});

test('the properties read back', () => {
    const task = new Tp.ScriptTask({moduleUri: WORK, exportName: 'echo', argumentsJson: '[1]'});

    equal([task.moduleUri, task.exportName, task.argumentsJson], [WORK, 'echo', '[1]']);
    equal([task.get_module_uri(), task.get_export_name(), task.get_arguments_json()],
        [WORK, 'echo', '[1]']);

    task.set({maxChildCalls: 2, maxChildBytes: 2 ** 40});
    equal([task.get_max_child_calls(), task.get_max_child_bytes()], [2, 2 ** 40]);
});

await runTests();
