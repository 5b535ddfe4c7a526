/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include "test-support.h"

/* The keep-alive time with which a worker retires at once. With any other it stays. */
#define AT_ONCE 1

/* job.c: a task that stays inside until the scenario tells it how to end. */

typedef enum
{
  ENDING_NONE,
  ENDING_RETURN,
  ENDING_THROW,
} Ending;

typedef struct
{
  int id;
  gboolean is_stubborn; /* it stays when it is interrupted */
  TpTask *task;
  TpFuture *future;
  Counter n_released;

  /* Guarded by the lock in job.c. */
  const char *progress;
  Ending ending;
  gboolean was_interrupted;
} Job;

Job *job_new (int id, gboolean is_stubborn);
void job_free (gpointer data);
void job_release (gpointer data);
void job_execute (gpointer data);
void job_work (TpFuture *future, gpointer data);
void job_end (Job *job, Ending ending);
gboolean job_is_at_gate (Job *job);
void job_describe (Job *job, GString *text);

/* pool.c: an executor that takes a scenario's steps. */

G_DECLARE_FINAL_TYPE (Pool, pool, CONFORMANCE, POOL, TpExecutor)

Pool *pool_new (char **call);
char *pool_step (Pool *self, char **call);
char *pool_describe_settled (Pool *self);

/* settle.c */

gboolean has_settled (TpExecutor *executor, guint n_at_gate);
