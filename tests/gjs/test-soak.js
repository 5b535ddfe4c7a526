// SPDX-License-Identifier: LGPL-2.1-or-later

// Runs fixtures/soak.js, and presses Ctrl-C on it at random. TPOOL_SOAK_SECONDS sets for how long,
// and TPOOL_SOAK_SEED the seed.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';

import {assert, equal, fixture, isRunning, pollUntil, runTests, spawn, test} from './harness.js';
import {makeRandom} from './values.js';

Gio._promisify(Gio.DataInputStream.prototype, 'read_line_async', 'read_line_finish_utf8');
Gio._promisify(Gio.Subprocess.prototype, 'wait_async');

const SECONDS = GLib.getenv('TPOOL_SOAK_SECONDS') ?? '4';
const SEED = GLib.getenv('TPOOL_SOAK_SEED') ?? '1';

// Below this many seconds, the heap is still growing to its working size.
const STEADY_SECONDS = 60;

test('every feature at once, with collections and Ctrl-C', async () => {
    const random = makeRandom(Number(SEED));

    // As from a terminal, Ctrl-C goes to the program's process group, so it needs one of its own.
    const program = Gio.Subprocess.new(['env', '--default-signal=INT', 'setsid', 'gjs', '-m',
        fixture('soak.js').get_path(), SECONDS, SEED], Gio.SubprocessFlags.STDOUT_PIPE);
    const pid = program.get_identifier();
    const output = new Gio.DataInputStream({baseStream: program.get_stdout_pipe()});
    const readLine = async () => (await output.read_line_async(GLib.PRIORITY_DEFAULT, null))[0];
    const ended = program.wait_async(null);
    let isAlive = true;

    ended.then(() => (isAlive = false));

    try {
        equal(await readLine(), 'ready');

        const deadline = Date.now() + 1000 * SECONDS + 40000;
        const reportLine = readLine();

        while (isAlive) {
            assert(Date.now() < deadline, 'the program hangs');
            await spawn(['sh', '-c', 'kill -s INT -- "-$0"', pid]);
            await new Promise(resolve => setTimeout(resolve, 50 + random(600)));
        }

        const {nActions, nInterrupts, peaksMiB, meansMiB, sleeper} = JSON.parse(await reportLine);

        print(`# ${nActions} actions, ${nInterrupts} interrupts; ` +
            `peak MiB by third: ${peaksMiB.map(Math.round)}; mean: ${meansMiB.map(Math.round)}`);
        assert(nActions > 0 && nInterrupts > 0);
        assert(peaksMiB[2] < 400, 'too much memory is used');

        // A peak is mostly garbage, and varies by 15% with the timing of the collections.
        assert(SECONDS < STEADY_SECONDS || meansMiB[2] < 1.15 * meansMiB[1], 'memory grows');
        equal(program.get_term_sig(), 2);
        await pollUntil(() => !isRunning(sleeper));
    } finally {
        program.force_exit();
    }
});

await runTests();
