// SPDX-License-Identifier: LGPL-2.1-or-later

// The main program of a TpScriptTask's child, which is built into the library.
// tp-script-wire-private.h describes the messages.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import GObject from 'gi://GObject';
import System from 'system';

const CHANNEL_FD = 3;
const HOST_FD = 4;
const BUFFER_SIZE = 65536;

// TpScriptError. The child does not load the typelib, which need not be installed.
const DOMAIN = 'tp-script-error-quark';
const [THROWN, IMPORT, NO_EXPORT, NOT_JSON] = [0, 1, 2, 3];

/**
 * Takes the channel under a close-on-exec descriptor. If a process that a script starts were to
 * inherit it, the worker would not notice the death of this one.
 *
 * @returns {Gio.Socket} the channel
 */
function openChannel() {
    const list = new Gio.UnixFDList();

    list.append(CHANNEL_FD);
    GLib.close(CHANNEL_FD);
    GLib.close(HOST_FD);

    const fd = list.get(0);

    // One copy is never closed, so that the worker sees the end only when there is an exit status.
    list.steal_fds();

    return Gio.Socket.new_from_fd(fd);
}

const socket = openChannel();
const connection = socket.connection_factory_create_connection();
const input = new Gio.DataInputStream({
    baseStream: connection.inputStream,
    bufferSize: BUFFER_SIZE,
});
const output = connection.outputStream;
const mainContext = GLib.MainContext.default();

/** @type {Map<string, Record<string, unknown>>} */
const modules = new Map();

/** @param {string} line - a reply, without its mark */
function send(line) {
    output.write_all(`\x1e${line}\n`, null);
}

/**
 * @param {string} text - any text
 * @returns {string} its form as the last field of a reply
 */
function encode(text) {
    return text.replaceAll('\0', '\ufffd').replace(/[%\n]/g, encodeURIComponent);
}

/**
 * @param {string} frame - a line of a stack
 * @returns {boolean} whether it is outside this program and the module loader
 */
function isScriptFrame(frame) {
    return frame !== '' && ![import.meta.url, '/modules/internal/'].some(s => frame.includes(s));
}

/**
 * @param {any} thrown - what was thrown
 * @returns {string} its message, and its stack if it has one
 */
function describe(thrown) {
    try {
        if (!(thrown instanceof Error || thrown instanceof GLib.Error))
            return typeof thrown === 'object' ? JSON.stringify(thrown) : String(thrown);

        const {fileName, lineNumber, stack = ''} = /** @type {any} */ (thrown);
        const frames = stack.split('\n').filter(isScriptFrame);

        // A module that does not parse has no frame.
        if (frames.length === 0 && thrown instanceof SyntaxError)
            frames.push(`@${fileName}:${lineNumber}`);

        return [thrown instanceof GLib.Error ? thrown.message : thrown, ...frames].join('\n');
    } catch {
        return 'The script threw a value that cannot be shown';
    }
}

/** One call, which sends its own progress and outcome. */
class Call {
    isOver = false;

    /** What the function gets as `this`. */
    context = {
        reportProgress: (/** @type {number} */ fraction, /** @type {?string} */ text = null) => {
            const clamped = Math.min(Math.max(Number(fraction) || 0, 0), 1);

            if (!this.isOver)
                send(text === null ? `p${clamped}` : `p${clamped} ${encode(String(text))}`);
        },
    };

    /** @param {string} line - the worker's message */
    constructor(line) {
        const [uri, name] = line.split(' ', 2);

        this.uri = decodeURIComponent(uri);
        this.name = decodeURIComponent(name);
        this.json = line.slice(uri.length + name.length + 2);
    }

    // With a module that is imported already and a plain function, no promise is involved.
    start() {
        const known = modules.get(this.uri);

        if (known) {
            this.invoke(known);
            return;
        }

        import(this.uri).then(module => {
            modules.set(this.uri, module);
            this.invoke(module);
        }, error => this.fail(IMPORT, `Cannot import ${this.uri}: ${describe(error)}`));
    }

    /** @param {Record<string, unknown>} module - the exports of the module */
    invoke(module) {
        const func = module[this.name];
        let args;

        if (typeof func !== 'function') {
            this.fail(NO_EXPORT, `${this.uri} exports no function named '${this.name}'`);
            return;
        }

        try {
            args = JSON.parse(this.json);
            if (!Array.isArray(args))
                throw new TypeError('it has to be an array');
        } catch (error) {
            this.fail(NOT_JSON, `The JSON of the arguments of '${this.name}' is wrong: ${error}`);
            return;
        }

        try {
            const result = func.apply(this.context, args);

            if (typeof result?.then === 'function')
                Promise.resolve(result).then(v => this.succeed(v), e => this.failWith(e));
            else
                this.succeed(result);
        } catch (error) {
            this.failWith(error);
        }
    }

    /** @param {unknown} result - what the function has returned */
    succeed(result) {
        let json;

        try {
            json = result === undefined ? '' : JSON.stringify(result);
            if (json === undefined)
                throw new TypeError(`it is a ${typeof result}`);
        } catch (error) {
            this.fail(NOT_JSON, `The result of '${this.name}' is not JSON: ${describe(error)}`);
            return;
        }

        this.isOver = true;
        send(`r${json}`);
    }

    /** @param {any} thrown - what the function has thrown */
    failWith(thrown) {
        if (thrown instanceof GLib.Error)
            this.fail(thrown.code, describe(thrown), GLib.quark_to_string(thrown.domain));
        else
            this.fail(THROWN, describe(thrown));
    }

    /**
     * @param {number} code - the code of the GError
     * @param {string} message - its message
     * @param {string} domain - its domain
     */
    fail(code, message, domain = DOMAIN) {
        this.isOver = true;
        send(`e${encodeURIComponent(domain)} ${code} ${encode(message)}`);
    }
}

/** @returns {boolean} whether a call was waiting, and has been answered on the spot */
function serve() {
    if (socket.condition_check(GLib.IOCondition.IN) === 0)
        return false;

    const [line] = input.read_line_utf8(null);

    if (line === null)
        System.exit(0);
    if (line.length > BUFFER_SIZE)
        input.set_buffer_size(BUFFER_SIZE);

    const call = new Call(line);

    call.start();

    return call.isOver;
}

/** @returns {boolean} false if no job runs any more, as one has called System.exit() */
function runPromiseJobs() {
    let hasRun = false;

    Promise.resolve().then(() => (hasRun = true));
    mainContext.iteration(false);

    return hasRun;
}

// This keeps gjs 1.74 from dropping the scripts' own callbacks. A C program may have no typelib.
try {
    imports.gi.Tp.js_hold_collector();
} catch {
    // Then there is only the risk that any program of that gjs runs.
}

// The loop is written out, and has no callback, because of gjs 1.74. That drops the callbacks which
// are due between the steps of a garbage collection, and its own main loop never sleeps.
const wakeUp = GLib.io_create_watch(GLib.IOChannel.unix_new(socket.fd), GLib.IOCondition.IN);

GObject.source_set_dummy_callback(wakeUp);
wakeUp.attach(null);

for (;;) {
    // The second round tells whether the first has ended in an exit. The worker then kills this
    // process, which is better than the crash of a gjs that winds down with a job in its queue.
    if (!serve() && !(runPromiseJobs() && runPromiseJobs())) {
        send('x');
        input.read_line_utf8(null);
    }
    mainContext.iteration(true);
}
