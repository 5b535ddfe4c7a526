// SPDX-License-Identifier: LGPL-2.1-or-later

// Usage: node piscina.cjs CASE Piscina N
//
// The peer of the script() cases in bench.js, and also the module that its workers load.

const {isMainThread} = require('node:worker_threads');

const N_WORKERS = 2;
const N_WARM_UP_CALLS = 200;
const FRAME_SIZE = 8 << 20;

module.exports = {nothing() {}, echo: value => value};

async function main(name, n) {
    const Piscina = require('piscina');
    const pool = new Piscina({filename: __filename, minThreads: N_WORKERS, maxThreads: N_WORKERS});
    const nothing = () => pool.run(undefined, {name: 'nothing'});
    const all = count => Promise.all(Array.from({length: count}, nothing));
    const frame = new Uint8Array(FRAME_SIZE).fill(1);
    const cases = {
        'script-calls': () => all(n),
        async 'script-call'() {
            for (let i = 0; i < n; i++)
                await nothing();
        },
        async 'script-echo'() {
            for (let i = 0; i < n; i++) {
                if ((await pool.run(frame, {name: 'echo'}))[FRAME_SIZE - 1] !== 1)
                    throw new Error('The frame has not come back');
            }
        },
    };

    await all(N_WARM_UP_CALLS);

    const start = performance.now();

    await cases[name]();
    console.log(JSON.stringify({seconds: (performance.now() - start) / 1000}));
    await pool.destroy();
}

if (isMainThread)
    main(process.argv[2], Number(process.argv[4]));
