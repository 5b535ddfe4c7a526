// SPDX-License-Identifier: LGPL-2.1-or-later

import Gdk from 'gi://Gdk?version=4.0';
import GObject from 'gi://GObject';
import Graphene from 'gi://Graphene';
import Gtk from 'gi://Gtk?version=4.0';

/** Shows a picture that is made of bands, each of which can be replaced by itself. */
export class TileView extends Gtk.Widget {
    static {
        GObject.registerClass({GTypeName: 'TileView'}, this);
    }

    /**
     * The texture of each tile, by its first row.
     *
     * @type {Map<number, Gdk.MemoryTexture>}
     */
    tiles = new Map();

    #width = 1;
    #height = 1;

    /**
     * @param {number} top - the first row of the tile
     * @param {import('./oil-paint.js').Picture} tile - what to show from there
     */
    setTile(top, {width, height, pixels}) {
        this.tiles.set(top,
            Gdk.MemoryTexture.new(width, height, Gdk.MemoryFormat.R8G8B8A8, pixels, 4 * width));
        this.#width = width;
        this.#height = Math.max(this.#height, top + height);
        this.queue_draw();
    }

    /** @param {Gtk.Snapshot} snapshot - where to draw */
    vfunc_snapshot(snapshot) {
        const scale = Math.min(this.get_width() / this.#width, this.get_height() / this.#height);
        const width = Math.round(scale * this.#width);
        const left = Math.round((this.get_width() - width) / 2);
        const margin = (this.get_height() - scale * this.#height) / 2;

        // Whole pixels, so that no seam shows.
        /** @type {(row: number) => number} */
        const toY = row => Math.round(margin + scale * row);

        for (const [top, texture] of this.tiles) {
            snapshot.append_texture(texture, new Graphene.Rect()
                .init(left, toY(top), width, toY(top + texture.get_height()) - toY(top)));
        }
    }
}
