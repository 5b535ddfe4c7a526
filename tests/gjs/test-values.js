// SPDX-License-Identifier: LGPL-2.1-or-later

// A value arrives as it was sent, or is refused. TPOOL_FUZZ sets the number of mutated messages.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';

import {decodeValue} from '../../tpool/builtin/tp-script-decode.js';
import {ALIGNMENT, encodeValue} from '../../tpool/builtin/tp-script-encode.js';
import {
    WORK, assert, contains, equal, getResidentMiB, rejects, runTests, test,
} from './harness.js';
import {LEAVES, makeRandom, makeValue, show} from './values.js';

const N_MUTATIONS = Number(GLib.getenv('TPOOL_FUZZ') ?? 10000);

test('each kind of value, and any mixture, comes back the same', async ({pool}) => {
    const executor = pool(2);
    const random = makeRandom(1);
    const values = [...LEAVES.map(make => make()), LEAVES.map(make => make()),
        ...Array.from({length: 300}, () => makeValue(random))];

    await Promise.all(values.map(async value =>
        equal(show(await executor.script(WORK, 'echo', [value])), show(value))));
});

test('a long chain needs no stack', async ({pool}) => {
    let [list, length] = [null, 0];

    for (let i = 0; i < 100000; i++)
        list = {next: list};
    for (list = await pool().script(WORK, 'echo', [list]); list; list = list.next)
        length++;
    equal(length, 100000);
});

test('a view goes without the rest of its buffer, and views still share', async ({pool}) => {
    const executor = pool();
    const bytes = Uint8Array.from({length: 64}, (_, i) => i);
    const tile = await executor.script(WORK, 'echo', [bytes.subarray(9, 12)]);

    equal([...new Uint8Array(tile.buffer)], [9, 10, 11]);

    const [small, wide] = await executor.script(WORK, 'list',
        [bytes.subarray(13, 18), new Uint32Array(bytes.buffer, 16, 2)]);

    equal([...small], [13, 14, 15, 16, 17]);
    wide[0] = 0;
    equal([...small], [13, 14, 15, 0, 0]);

    const [view, whole] = await executor.script(WORK, 'list', [bytes.subarray(60), bytes.buffer]);

    equal([view.buffer === whole, view.byteOffset, whole.byteLength], [true, 60, 64]);
});

test('arguments are copied by the call', async ({pool}) => {
    const executor = pool(1, {paused: true});
    const pixels = new Uint8Array(100000).fill(1);
    const promise = executor.script(WORK, 'echo', [pixels]);

    pixels.fill(2);
    executor.paused = false;
    assert((await promise).every(byte => byte === 1));
});

test('frames that are dropped do not pile up, here or in the child', async ({pool}) => {
    const executor = pool();
    const pid = await executor.script(WORK, 'pid');
    const frame = new Uint8Array(8 << 20);
    const before = getResidentMiB();

    for (let i = 0; i < 80; i++) {
        frame[frame.length - 1] = i;
        equal((await executor.script(WORK, 'echo', [frame])).at(-1), i);
    }
    assert(getResidentMiB() < before + 320 && getResidentMiB(pid) < 320,
        `${getResidentMiB() - before} and ${getResidentMiB(pid)} MiB`);
});

test('what cannot be sent is refused, with its place', async ({pool}) => {
    const executor = pool();

    class Point {}

    for (const [value, place] of [
        [print, 'args[0] is a function'],
        [{a: [1, {'b c': Symbol('s')}]}, 'args[0].a[1]["b c"] is a symbol'],
        [new Map([['k', new Point()]]), 'args[0].get("k") is an instance of Point'],
        [new Set([new WeakMap()]), 'args[0].keys()[…] is an instance of WeakMap'],
        [{promise: Promise.resolve()}, 'args[0].promise is an instance of Promise'],
        [{file: Gio.File.new_for_path('/')}, 'args[0].file is an instance of'],
    ])
        contains((await rejects(() => executor.script(WORK, 'echo', [value]), TypeError)).message,
            place);
    equal(executor.taskCount, 0);
});

function makeReader(pieces) {
    const data = Uint8Array.from(
        pieces.flatMap(piece => [...piece, ...Array(-piece.length & (ALIGNMENT - 1)).fill(0)]));

    return (offset, size) => {
        assert(offset + size <= data.length);
        return new GLib.Bytes(data.subarray(offset, offset + size));
    };
}

test('a mutated message gives a value or throws, in bounded time and memory', () => {
    const random = makeRandom(2);
    const messages = Array.from({length: 200}, () => encodeValue([makeValue(random)], 'value'))
        .filter(({pieces}) => pieces.every(piece => piece.length < 1000))
        .map(({text, pieces}) => ({text, read: makeReader(pieces)}));
    const tokenize = text => text.match(/"(?:[^"\\]|\\.)*"|[\w.+-]+|./g);
    const words = [...new Set(messages.flatMap(({text}) => tokenize(text))), '-1', '4294967295',
        '1e99', '0.5', '"length"', '"__proto__"', '"a*"', '{}', '[]', '[1]', '[2]'];
    const before = getResidentMiB();
    const cpuTime = () => Number(new TextDecoder()
        .decode(GLib.file_get_contents('/proc/thread-self/schedstat')[1]).split(' ')[0]) / 1e9;
    const start = cpuTime();
    let nDecoded = 0;

    for (let i = 0; i < N_MUTATIONS; i++) {
        const {text, read} = messages[i % messages.length];
        const tokens = tokenize(text);

        for (let n = 1 + random(3); n > 0; n--) {
            const at = random(tokens.length);

            // Most changes to punctuation would only test JSON.parse().
            if (!'[],'.includes(tokens[at]) || random(8) === 0)
                tokens[at] = words[random(words.length)];
        }

        try {
            decodeValue(tokens.join(''), read);
            nDecoded++;
        } catch (error) {
            assert(error instanceof Error);
        }
    }

    assert(nDecoded > N_MUTATIONS / 10 && nDecoded < N_MUTATIONS * 0.9, `${nDecoded} were decoded`);
    assert(cpuTime() - start < N_MUTATIONS / 1000 && getResidentMiB() < before + 200);
    equal(Object.keys(Object.prototype), []);
});

await runTests();
