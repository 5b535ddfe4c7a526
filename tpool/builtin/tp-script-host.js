// SPDX-License-Identifier: LGPL-2.1-or-later

// The main program of a TpScriptTask's child, which is built into the library together with the
// modules that it imports. tp-script-private.h describes the messages.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import System from 'system';

import {decodeValue} from './tp-script-decode.js';
import {encodeValue} from './tp-script-encode.js';
import {escapeText, hasMessage, readData, receive, send, writeData} from './tp-script-host-io.js';
import {catchUncaught} from './tp-script-host-uncaught.js';

// From tp-script-task.h. The child does without the typelib, which need not be installed.
const MAX_MESSAGE_SIZE = 134217728;
const DOMAIN = 'tp-script-error-quark';
const [THROWN, IMPORT, NO_EXPORT, NOT_JSON, CRASHED] = [0, 1, 2, 3, 6];

const mainContext = GLib.MainContext.default();

/** @type {Map<string, Record<string, unknown>>} */
const modules = new Map();

/**
 * The import or the call that the worker is waiting for.
 *
 * @type {?Request}
 */
let request = null;

/**
 * @param {string} stack - the stack of an error
 * @returns {string[]} its lines that are outside this program and the module loader
 */
function getScriptFrames(stack) {
    return stack.split('\n').filter(frame =>
        frame !== '' && ![import.meta.url, '/modules/internal/'].some(s => frame.includes(s)));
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
        const frames = getScriptFrames(stack);

        // A module that does not parse has no frame.
        if (frames.length === 0 && thrown instanceof SyntaxError)
            frames.push(`@${fileName}:${lineNumber}`);

        return [thrown instanceof GLib.Error ? thrown.message : thrown, ...frames].join('\n');
    } catch {
        return 'The script threw a value that cannot be shown';
    }
}

/** What the worker has asked for. It is answered once. */
class Request {
    isOver = false;

    /** @param {string} line - the last reply */
    end(line) {
        if (this.isOver)
            return;

        this.isOver = true;
        request = null;
        send(line);
    }

    /**
     * @param {number} code - the code of the GError
     * @param {string} message - its message
     * @param {string} domain - its domain
     */
    fail(code, message, domain = DOMAIN) {
        this.end(`e${code} ${escapeText(`${domain.replaceAll('\n', ' ')}\n${message}`)}`);
    }

    /** @param {any} thrown - what the script has thrown */
    failWith(thrown) {
        if (thrown instanceof GLib.Error)
            this.fail(thrown.code, describe(thrown), GLib.quark_to_string(thrown.domain));
        else
            this.fail(THROWN, describe(thrown));
    }

    /**
     * The rest of the script's work may still be going on, so this child takes no other call.
     *
     * @param {unknown} thrown - what a callback has thrown
     */
    abort(thrown) {
        if (this.isOver)
            return;

        send('q0');
        this.failWith(thrown);
    }

    /** Is called when the worker has taken an item of a stream. */
    resume() {}
}

class Import extends Request {
    uri = '';

    /**
     * @param {string} uri - the module
     * @param {number} size - that of a GResource which it may need, or 0
     */
    async start(uri, size) {
        this.uri = uri;
        try {
            if (size > 0)
                Gio.resources_register(Gio.Resource.new_from_data(readData(0, size)));
            modules.set(uri, await import(uri));
            this.end('r0 ');
        } catch (error) {
            this.failWith(error);
        }
    }

    /** @param {unknown} thrown - why the module cannot be imported */
    failWith(thrown) {
        this.fail(IMPORT, `Cannot import ${this.uri}: ${describe(thrown)}`);
    }
}

/** A call whose arguments and result are JSON. */
class Call extends Request {
    name = '';

    /** What the function gets as `this`. */
    context = {
        reportProgress: (/** @type {number} */ fraction, /** @type {?string} */ text = null) => {
            const clamped = Math.min(Math.max(Number(fraction) || 0, 0), 1);

            if (!this.isOver)
                send(text === null ? `p${clamped}` : `p${clamped} ${escapeText(String(text))}`);
        },
    };

    /**
     * With a plain function, no promise is involved.
     *
     * @param {string} uri - a module that has been imported
     * @param {string} name - the function
     * @param {string} text - the text of its arguments
     */
    start(uri, name, text) {
        const func = modules.get(uri)?.[name];
        let args;

        this.name = name;
        if (typeof func !== 'function') {
            this.fail(NO_EXPORT, `${uri} exports no function named '${name}'`);
            return;
        }

        try {
            args = this.decode(text);
            if (!Array.isArray(args))
                throw new TypeError('they have to be an array');
        } catch (error) {
            this.fail(NOT_JSON, `The arguments of '${name}' are wrong: ${error}`);
            return;
        }

        try {
            const result = this.invoke(func, args);

            if (typeof result?.then === 'function')
                Promise.resolve(result).then(v => this.succeed(v), e => this.failWith(e));
            else
                this.succeed(result);
        } catch (error) {
            this.failWith(error);
        }
    }

    /** @type {(func: Function, args: unknown[]) => any} */
    invoke(func, args) {
        return func.apply(this.context, args);
    }

    /** @type {(text: string) => unknown} */
    decode(text) {
        return JSON.parse(text);
    }

    /**
     * @param {unknown} result - what the function has returned
     * @returns {string} the fields of its reply
     */
    encode(result) {
        const json = result === undefined ? '' : JSON.stringify(result);

        if (json === undefined)
            throw new TypeError(`it is a ${typeof result}`);

        return `0 ${json}`;
    }

    /** @param {unknown} result - what the function has returned */
    succeed(result) {
        try {
            this.end(`r${this.encode(result)}`);
        } catch (error) {
            this.refuse(error);
        }
    }

    /** @param {any} error - why a value of the function cannot be sent */
    refuse(error) {
        this.fail(NOT_JSON, `The result of '${this.name}' is refused: ${error?.message}`);
    }
}

/** A call of script(). The text of a reply starts with '=' for a value, and '!' for a throw. */
class ValueCall extends Call {
    /** @type {Call['decode']} */
    decode(text) {
        return decodeValue(text, readData);
    }

    /** @type {(value: unknown, name?: string, isThrown?: boolean) => string} */
    encode(value, name = 'result', isThrown = false) {
        const {text, pieces} = encodeValue(value, name, isThrown);

        return `${writeData(pieces, MAX_MESSAGE_SIZE)} ${isThrown ? '!' : '='}${text}`;
    }

    /** @param {any} thrown - what the script has thrown */
    failWith(thrown) {
        try {
            if (thrown instanceof Error && typeof thrown.stack === 'string') {
                Reflect.defineProperty(thrown, 'stack',
                    {value: getScriptFrames(thrown.stack).join('\n'), configurable: true});
            }
            this.end(`r${this.encode(thrown, 'error', true)}`);
        } catch {
            // A getter has thrown, which leaves the description.
            super.failWith(thrown);
        }
    }
}

/** A call of stream(). */
class StreamCall extends ValueCall {
    /** @type {Call['invoke']} */
    async invoke(func, args) {
        const items = await super.invoke(func, args);

        if (!(items?.[Symbol.asyncIterator] ?? items?.[Symbol.iterator]))
            throw new TypeError(`stream() needs a generator, which '${this.name}' is not`);

        for await (const item of items) {
            try {
                if (!this.isOver)
                    send(`y${this.encode(item, 'item')}`);
            } catch (error) {
                this.refuse(error);
            }

            if (this.isOver)
                return;
            await new Promise(resolve => (this.resume = () => resolve(undefined)));
        }
    }
}

const CALL_CLASSES = new Map([['j', Call], ['v', ValueCall], ['s', StreamCall]]);

/** @returns {boolean} whether a call was waiting, and has been answered on the spot */
function serve() {
    if (!hasMessage())
        return false;

    const line = receive();
    const [kind, size, uri, name] = line.split(' ', 4);
    const CallClass = CALL_CLASSES.get(kind);

    if (CallClass) {
        const text = line.slice(kind.length + size.length + uri.length + name.length + 4);

        (request = new CallClass()).start(decodeURIComponent(uri), decodeURIComponent(name), text);
    } else if (kind === 'i') {
        (request = new Import()).start(decodeURIComponent(uri), Number(size));
    } else {
        request?.resume();
    }

    return request === null;
}

/** @returns {boolean} false if no job runs any more, as one has called System.exit() */
function runPromiseJobs() {
    let hasRun = false;

    Promise.resolve().then(() => (hasRun = true));
    mainContext.iteration(false);

    return hasRun;
}

/**
 * Keeps gjs up to 1.80 from dropping the scripts' own callbacks, which takes the typelib.
 *
 * @param {string} library - the file of the program's tpool, beside which the typelib is installed
 */
function holdCollector(library) {
    const folder = GLib.path_get_dirname(library);
    const typelibs = `${folder}/girepository-1.0`;

    imports.gi.versions.GIRepository = '2.0';

    const {Repository} = imports.gi.GIRepository;

    if (library.startsWith('/') && GLib.file_test(typelibs, GLib.FileTest.IS_DIR) &&
        Repository.get_default().enumerate_versions('Tp').length === 0) {
        Repository.prepend_search_path(typelibs);
        Repository.prepend_library_path(folder);
    }
    imports.gi.Tp.js_hold_collector();
}

// The scripts are not to see this argument.
const libraryFile = System.programArgs.pop() ?? '';

try {
    if (System.version < 18200)
        holdCollector(libraryFile);
} catch {
    // tpool may have been built without introspection.
}

catchUncaught(() => request);

// The loop is written out, since the main loop of a module that awaits never sleeps.
for (;;) {
    // The second round tells whether the first has ended in an exit. The worker then kills this
    // process, which is better than the crash of a gjs that winds down with a job in its queue.
    if (!serve() && !(runPromiseJobs() && runPromiseJobs())) {
        send('q0');
        new Request().fail(CRASHED, 'The script has called System.exit()');
        receive();
    }
    mainContext.iteration(true);
}
