// SPDX-License-Identifier: LGPL-2.1-or-later

// The child's end of the socket and of the data file. tp-script-private.h has the messages.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import GObject from 'gi://GObject';
import System from 'system';

import {ALIGNMENT} from './tp-script-encode.js';

const [SOCKET_FD, PROGRAM_FD, DATA_FD] = [3, 4, 5];
const BUFFER_SIZE = 65536;

/**
 * Takes the socket under a close-on-exec descriptor. If a process that a script starts were to
 * inherit it, the worker would not notice the death of this one.
 *
 * @returns {Gio.Socket} the socket
 */
function openSocket() {
    const list = new Gio.UnixFDList();

    list.append(SOCKET_FD);
    GLib.close(SOCKET_FD);
    GLib.close(PROGRAM_FD);

    const fd = list.get(0);

    // One copy is never closed, so that the worker sees the end only when there is an exit status.
    list.steal_fds();

    return Gio.Socket.new_from_fd(fd);
}

const socket = openSocket();
const connection = socket.connection_factory_create_connection();
const input = new Gio.DataInputStream({
    baseStream: connection.inputStream,
    bufferSize: BUFFER_SIZE,
});
const output = connection.outputStream;
const dataFile = Gio.File.new_for_path(`/dev/fd/${DATA_FD}`).open_readwrite(null);

// A message ends an iteration of the main context, but calls nothing: gjs might drop a callback.
const wakeUp = GLib.io_create_watch(GLib.IOChannel.unix_new(socket.fd), GLib.IOCondition.IN);

GObject.source_set_dummy_callback(wakeUp);
// Otherwise each dispatch would take the socket out of the poll and back, with a wake-up.
wakeUp.set_can_recurse(true);
wakeUp.attach(null);

/** @returns {boolean} whether a message has begun to arrive */
export function hasMessage() {
    return socket.condition_check(GLib.IOCondition.IN) !== 0;
}

/** @returns {string} the next message, for which this waits */
export function receive() {
    const [line] = input.read_line_utf8(null);

    if (line === null)
        System.exit(0);
    if (line.length > BUFFER_SIZE)
        input.set_buffer_size(BUFFER_SIZE);

    return line;
}

/** @param {string} line - a reply, without its mark */
export function send(line) {
    output.write_all(`\x1e${line}\n`, null);
}

/**
 * @param {string} text - any text
 * @returns {string} its form as the last field of a reply
 */
export function escapeText(text) {
    return text.replaceAll('\0', '\ufffd').replace(/[%\n]/g, encodeURIComponent);
}

/** @type {import('./tp-script-decode.js').ReadPiece} */
export function readData(offset, size) {
    dataFile.seek(offset, GLib.SeekType.SET, null);

    return dataFile.inputStream.read_bytes(size, null);
}

/**
 * @param {Uint8Array[]} pieces - the data of the next reply
 * @param {number} limit - the most to write, as the worker refuses more
 * @returns {number} the size of the data
 */
export function writeData(pieces, limit) {
    let end = 0;

    for (const piece of pieces) {
        const size = piece.length;
        const start = Math.ceil(end / ALIGNMENT) * ALIGNMENT;

        if (size === 0)
            continue;

        end = start + size;
        if (end > limit)
            break;

        dataFile.seek(start, GLib.SeekType.SET, null);
        if (dataFile.outputStream.write_bytes(piece, null) !== size)
            throw new Error('There is no room for the data');
    }

    return end;
}
