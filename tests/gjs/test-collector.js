// SPDX-License-Identifier: LGPL-2.1-or-later

// No value is freed early and no event is lost, whatever the garbage collector does.
// TPOOL_CALLS sets the number of calls in the long test.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import System from 'system';

import {churn, churnInTimers} from './fixtures/garbage.js';
import {
    CANCELLED, Tp, WORK, assert, cancelled, equal, fixture, getResidentMiB, readText, rejects,
    runTests, spawn, test,
} from './harness.js';

const N_CALLS = Number(GLib.getenv('TPOOL_CALLS') ?? 30000);
const ROUND = 500;

test('an outcome survives a collection before its delivery', async ({pool}) => {
    const group = new Tp.TaskGroup({executor: pool(), keyPolicy: Tp.KeyPolicy.JOIN});
    const func = () => {
        GLib.idle_add(GLib.PRIORITY_HIGH, () => System.gc() ?? GLib.SOURCE_REMOVE);
        return {answer: 42};
    };

    equal(await group.limit(func), {answer: 42});
    equal(await Promise.all([1, 2].map(() => group.limit(func, {key: 'k'}))),
        [{answer: 42}, {answer: 42}]);
});

test('the timers of a function all fire, here and in a child', async ({pool}) => {
    const executor = pool(2);

    equal(await Promise.all([
        executor.script(fixture('garbage.js'), 'churnInTimers', [60]),
        executor.limit(() => churnInTimers(60)),
    ]), [6000, 6000]);
});

test('a child finds the typelib beside the library', async ({write, directory}) => {
    const library = /\/\S*libtpool[^/\s]*$/m.exec(readText('/proc/self/maps'))[0];
    const typelib = imports.gi.GIRepository.Repository.get_default().get_typelib_path('Tp');
    const program = write('main.js', `
        const {Repository} = imports.gi.GIRepository;

        Repository.prepend_search_path('${directory}/girepository-1.0');
        Repository.prepend_library_path('${directory}');
        print(await imports.gi.Tp.Executor.get_default()
            .script('${fixture('garbage.js').get_uri()}', 'churnInTimers', [60]));`);

    GLib.mkdir_with_parents(`${directory}/girepository-1.0`, 0o700);
    await spawn(['cp', typelib, `${directory}/girepository-1.0`]);
    await spawn(['cp', library, `${directory}/libtpool-1.0.so.0`]);
    equal(await spawn(['env', 'GI_TYPELIB_PATH=', 'LD_LIBRARY_PATH=', 'gjs', '-m', program]),
        {stdout: '6000\n', stderr: '', status: 0});
});

test('mixed calls all settle under heavy allocation, in flat memory', async ({pool, write}) => {
    const executor = pool(3);
    const file = Gio.File.new_for_path(write('data', 'abc'));
    const large = 'x'.repeat(100000);
    const kinds = [
        async i => equal(await executor.limit(() => i), i),
        async i => equal(await executor.limit(async () => ({i: await i})), {i}),
        async i => assert(await rejects(executor.limit(() => Promise.reject(i))) === i),
        async i => equal(await executor.script(WORK, 'echo', [i % 100 ? i : large]),
            i % 100 ? i : large),
        async () => equal(await executor.run(Tp.ChecksumTask.new(file, GLib.ChecksumType.MD5)),
            '900150983cd24fb0d6963f7d28e17f72'),
        async i => {
            let last;

            await executor.limit((_cancellable, report) => report(1, `${i}`),
                {onProgress: (_fraction, text) => (last = text)});
            equal(last, `${i}`);
        },
        () => {
            const cancellable = new Gio.Cancellable();

            return rejects(executor.limit(own => {
                cancellable.cancel();
                return cancelled(own);
            }, {cancellable}), CANCELLED);
        },
    ];
    const peaks = [0, 0, 0];

    for (let done = 0; done < N_CALLS; done += ROUND) {
        const third = Math.floor(3 * done / N_CALLS);

        await Promise.all(Array.from({length: ROUND},
            (_, i) => kinds[i % kinds.length](done + i).then(() => churn())));
        peaks[third] = Math.max(peaks[third], getResidentMiB());
    }

    print(`# ${N_CALLS} calls; peak MiB in each third: ${peaks.map(Math.round)}`);
    assert(peaks[2] < 1.3 * peaks[1] + 30, 'memory grows');
});

await runTests();
