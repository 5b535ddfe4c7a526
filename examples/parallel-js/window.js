// SPDX-License-Identifier: LGPL-2.1-or-later

import GdkPixbuf from 'gi://GdkPixbuf';
import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import GObject from 'gi://GObject';
import Gtk from 'gi://Gtk?version=4.0';
import Tp from 'gi://Tp';

import './tile-view.js';

/** @typedef {import('./oil-paint.js').Picture} Picture */

Gio._promisify(Gio.File.prototype, 'read_async');
Gio._promisify(GdkPixbuf.Pixbuf, 'new_from_stream_at_scale_async', 'new_from_stream_finish');

const ROOT = 'resource:///org/example/Painter';
const [WIDTH, HEIGHT] = [1440, 900];
const TILE_HEIGHT = 30;

/**
 * @param {Gio.File} file - an image file
 * @param {Gio.Cancellable} cancellable - stops the loading
 * @returns {Promise<Picture>} its picture, at the size of a screen
 */
async function load(file, cancellable) {
    const stream = await file.read_async(GLib.PRIORITY_DEFAULT, cancellable);
    const scaled = await GdkPixbuf.Pixbuf.new_from_stream_at_scale_async(
        stream, WIDTH, HEIGHT, true, cancellable);
    const pixbuf = scaled.add_alpha(false, 0, 0, 0);

    return {width: pixbuf.width, height: pixbuf.height, pixels: pixbuf.get_pixels()};
}

/**
 * @param {Picture} picture - a picture
 * @param {number} top - a row of it
 * @param {number} bottom - a later row, which is left out
 * @returns {Picture} a view of the rows between, which is all that script() sends
 */
function getRows({width, height, pixels}, top, bottom) {
    const end = Math.min(bottom, height);

    return {width, height: end - top, pixels: pixels.subarray(4 * width * top, 4 * width * end)};
}

export class PainterWindow extends Gtk.ApplicationWindow {
    static {
        GObject.registerClass({
            GTypeName: 'PainterWindow',
            Template: `${ROOT}/window.ui`,
            InternalChildren: ['brush', 'progress', 'spinner', 'status', 'view'],
        }, this);
    }

    // The work runs on the shared executor, and is cancelled when the window closes.
    #work = new Tp.TaskGroup({owner: this});

    /**
     * The unpainted tiles, by their first rows.
     *
     * @type {Map<number, Picture>}
     */
    #tiles = new Map();

    /** @param {?Gio.File} file - the picture to paint, or none for a landscape */
    async open(file) {
        this.#work.bind_property('busy', this._spinner, 'spinning', GObject.BindingFlags.DEFAULT);
        this.#work.bind_property('progress', this._progress, 'fraction',
            GObject.BindingFlags.DEFAULT);

        try {
            /** @type {Picture} */
            const picture = await (file
                ? this.#work.limit(cancellable => load(file, cancellable))
                : this.#work.script(`${ROOT}/landscape.js`, 'default', [WIDTH, HEIGHT]));

            for (let top = 0; top < picture.height; top += TILE_HEIGHT) {
                const tile = getRows(picture, top, top + TILE_HEIGHT);

                this.#tiles.set(top, tile);
                this._view.setTile(top, tile);
            }

            this._brush.connect('value-changed', () => this.#paint(picture));
            await this.#paint(picture);
        } catch (error) {
            this.#showError(error);
        }
    }

    /** @param {Picture} picture - what to paint with the brush as it is now */
    async #paint(picture) {
        const radius = Math.round(this._brush.value);
        const start = Date.now();

        // The tiles of the previous brush are stopped, and none of them is delivered.
        this.#work.cancel();
        this._status.label = '';

        try {
            await Promise.all([...this.#tiles].map(async ([top, tile]) => {
                const above = Math.min(radius, top);
                const around = getRows(picture, top - above, top + tile.height + radius);
                const pixels = await this.#work.script(`${ROOT}/oil-paint.js`, 'paintRows',
                    [around, above, tile.height, radius]);

                this._view.setTile(top, {...tile, pixels});
            }));
            this._status.label = `${this.#tiles.size} tiles in ${Date.now() - start} ms`;
        } catch (error) {
            this.#showError(error);
        }
    }

    /** @param {any} error - why the work has ended early */
    #showError(error) {
        if (!error.matches(Gio.IOErrorEnum, Gio.IOErrorEnum.CANCELLED))
            this._status.label = error.message;
    }
}
