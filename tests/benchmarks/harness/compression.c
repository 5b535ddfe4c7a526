/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A pipeline like pigz's: n blocks are compressed in any order, and written in theirs. */

#include "bench.h"

#include <gio/gio.h>

#define N_WORDS 4096

static GString *input;
static int n_written;
static guint32 digest;

static void
make_input (void)
{
  input = g_string_new (NULL);
  for (guint64 i = 1; input->len < (gsize) bench.n * bench.batch; i++)
    g_string_append_printf (input, "%x ", (guint) bench_spin (bench_spin (i, 4) % N_WORDS, 2));
}

GBytes *
bench_compress_block (gsize id)
{
  g_autoptr (GZlibCompressor) zlib = g_zlib_compressor_new (G_ZLIB_COMPRESSOR_FORMAT_GZIP, 1);
  gsize size = bench.batch, room = 2 * size, n_read, length;
  char *output = g_malloc (room);

  bench_check (g_converter_convert (G_CONVERTER (zlib), input->str + (id - 1) * size, size, output,
                                    room, G_CONVERTER_INPUT_AT_END, &n_read, &length,
                                    NULL) == G_CONVERTER_FINISHED);

  return g_bytes_new_take (output, length);
}

void
bench_write_block (GBytes *block)
{
  digest = digest * 31 + g_bytes_hash (block);
  n_written++;
}

void
bench_compress_serially (void)
{
  for (int id = 1; id <= bench.n; id++)
    {
      g_autoptr (GBytes) block = bench_compress_block (id);

      bench_write_block (block);
    }
}

void
bench_compression (void (*pipeline) (void))
{
  static guint32 expected;

  if (input == NULL)
    {
      make_input ();
      bench_compress_serially ();
      expected = digest;
    }

  digest = 0;
  n_written = 0;
  bench_start ();
  pipeline ();
  bench_stop ();
  bench_check (n_written == bench.n && digest == expected);
}
