// SPDX-License-Identifier: LGPL-2.1-or-later

import Gio from 'gi://Gio';

import {assert, contains, equal, runTests, spawn, test} from './harness.js';

const root = Gio.File.new_for_uri(import.meta.url).resolve_relative_path('../../..');
const run = (path, ...args) =>
    spawn(['gjs', '-m', root.resolve_relative_path(path).get_path(), ...args]);

test('custom-task counts lines, and goes on after an error', async ({write, directory}) => {
    const paths = [write('a b', 'one\ntwo\n'), `${directory}/absent`, write('empty', ''),
        write('long', 'line\n'.repeat(100000))];
    const {stdout, stderr, status} = await run('examples/custom-task/main.js', ...paths);

    equal(stdout, `2 ${paths[0]}\n0 ${paths[2]}\n100000 ${paths[3]}\n`);
    equal(status, 1);
    contains(stderr, paths[1]);
    equal((await run('examples/custom-task/main.js', paths[0])).status, 0);
});

test('each case of the benchmark runs', async () => {
    const bench = (...args) => run('tests/benchmarks/gjs/bench.js', ...args);
    const cases = (await bench('--list')).stdout.trim().split('\n');

    assert(cases.length > 1);
    for (const [name, implementations] of cases.map(line => line.split(' '))) {
        for (const implementation of implementations.split(',').filter(i => i !== 'Piscina')) {
            const {stdout, stderr} = await bench(name, implementation, '4');

            equal(stderr, '');
            assert(JSON.parse(stdout).seconds > 0);
        }
    }
});

await runTests();
