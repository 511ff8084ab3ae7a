/* What the joiner remembers. For this folder only. */
#pragma once

#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "model/core.h"
#include "model/frame.h"
#include "model/stage.h"

#define VISIT_LIMIT 16
/* Each piece and each visit can split the frame's time in two places. */
#define PIECE_LIMIT (FRAME_STAGE_LIMIT / 2 - VISIT_LIMIT - 2)
#define NO_VISIT (-1)
/* A frame, a thread or a stream that shows nothing for this long is given up. */
#define FORGET_AFTER_NS (10 * NS_PER_S)

/* After a late attach, this many marked frames may have come from gets that we did not see. */
#define UNSEEN_GET_LIMIT 3

/* A stage or a task. Its text is kept for ever. */
struct action {
    struct stage stage; /* a task is STAGE_WORK, and `address` is its input */
    enum stage_kind kind;
    int64_t task_id;
    uint64_t time;            /* when it took effect: the end of a call that gets something, else the begin */
    uint64_t anchor;          /* see struct frame_stage */
    bool is_awaited;          /* a task whose own thread picked up the result */
    uint64_t released_at;     /* of a task */
    uint64_t previous_result; /* of a task: when its thread last got one before it; or 0 */
};

/* An action as a part of a frame. */
struct piece {
    enum stage_kind kind;
    enum stage_role role;
    enum tie tie;
    bool failed;
    int visit;
    const char *name, *stream;
    uint64_t begin, end, anchor;
    int64_t task_id;
    bool is_awaited;
};

typedef ARRAY(struct piece) piece_array;

/* A time in which one thread works on a frame. */
struct visit {
    struct track track;
    uint64_t from, to;  /* `to` is 0 while the thread is still at it */
    uint64_t active_at; /* the thread surely had not passed the frame on before this */
    int parent;         /* the visit that passed the frame on, or NO_VISIT */
    enum tie tie;
    enum wait_place place;
    const char *stream;
    bool is_guessed;    /* nothing but the order of frames led to it */
    bool queue_unseen;  /* and the thread was not seen to wait for it */
    bool is_void;       /* that guess proved wrong */
    bool is_brief;      /* the thread's first, so it may end without another */
    bool may_be_asleep; /* its time outside of pieces may include the wait for input */
    bool end_unseen;    /* the thread may have worked on after `to` */
};

/* A frame that a stream carried. */
struct passage {
    uint64_t frame, key;
    struct span span;
    int visit;
    enum tie tie;
    bool has_key, is_taken;
};

/* A camera, a scaler, a codec or a topic. It also stands for the pipeline of the frames that start there. */
struct frame_stream {
    const char *name;
    uint64_t used_at;
    ARRAY(struct passage) passages; /* a ring */
    uint64_t passage_count;
    bool carries_others; /* frames that started elsewhere, so those that seem to start here began unseen */

    /* As a camera. */
    uint64_t last_key, got_at, least_age_ns;
    unsigned short_gets, gets_since_drop;

    bool stamps_are_sensor_times;

    /* As a topic. `last_key` is its newest stamp. */
    uint64_t period_ns;
    struct track taker; /* the latest */
    bool stamps_recur;  /* on another topic */
    bool feeds_device;  /* its callback has run a task, or has prepared a buffer for one */

    /* As a pipeline. */
    uint64_t last_id;      /* for frames that have none of their own */
    uint64_t marked_alone; /* frames that a mark opened with no get before it */
    bool has_skips;        /* the program never got some frames */
    bool has_library_calls;
    unsigned most_hops;                     /* see `hops` of a frame */
    uint64_t first_furthest, last_furthest; /* frames that came so far */
    bool has_tasks, has_results, marks_begins, marks_ends;
    bool ties_by_clue;      /* its tasks were found by an address or an id, so no order needs guessing */
    bool ties_by_buffer;    /* by the camera's own buffer */
    uint64_t last_finished; /* the newest frame that had a task or an end mark */
};

struct open_frame {
    uint64_t serial; /* by which everything else refers to it, since it may be gone */
    struct frame_stream *origin;
    enum frame_source source;
    uint32_t pid;
    uint64_t id, stamp, begin, active_at;
    uint64_t got_at;     /* from the camera, or 0 */
    uint64_t marked_end; /* or 0 */
    uint64_t skipped;    /* the camera's frames just before it */
    uint64_t same_id;    /* the next frame to which the program gave this id */
    unsigned hops;       /* 1 when it is published, 2 when that is taken, 3 when it is published again... */
    enum tie id_tie, capture_tie;
    bool has_age, has_begin_mark, has_task, has_result, buffer_reused, is_superseded;
    piece_array pieces;
    struct visit visits[VISIT_LIMIT];
    int visit_count;
    uint64_t usual_sleep_ns; /* see struct frame */
    int last_visit;          /* that has the end mark */
};

struct loop_rounds;

struct frame_thread {
    struct track track;
    struct frame_process *process;
    uint64_t seen_at, visited_at;

    uint64_t frame; /* that it works on, or 0 */
    int visit;
    enum tie tie;         /* of what it does until `sure_until` */
    uint64_t sure_until;  /* the end of the mark or callback that it is in */
    uint64_t last_end;    /* of its latest piece that contains no others */
    uint64_t settled_end; /* the same, of those that have a frame */
    uint64_t callback_end;
    uint64_t released_at; /* when its latest task was released */
    const char *taken_topic;
    const char *sensor;   /* from which it last got a frame */
    bool sees_input;      /* we saw it get this frame, and will see it get the next */
    bool awaits_callback; /* it has just taken a message */
    bool names_results;   /* its results have an id, so its work can wait for that */
    bool is_behind;       /* more frames came than it took */
    bool has_displayed;   /* in its latest call that has a frame */
    bool skips_mark_ids;  /* so they are not its own count of frames */
    uint64_t last_mark_id;
    uint64_t passed_over_at; /* it last took a frame whose predecessor no thread had taken */
    uint64_t work_sleep_ns;  /* the length of its last sleep that no frame ended */
    bool has_idled;          /* it has slept for a good part of its time, until a frame came */
    int own_pace_votes;      /* above 0 if it usually stays asleep while frames arrive */
    piece_array pending;     /* of this frame or of the next */

    ARRAY(struct span) sleeps;
    uint64_t known_since; /* the start of its first known state */
    uint64_t awake_until; /* the end of its latest known state, or 0 */
    uint64_t task_count;
    struct loop_rounds *rounds;
};

struct frame_process {
    size_t thread_count;
    bool marks_begins, marks_ends;
    bool marks_captures;       /* its marks name frames from a camera or a topic */
    uint32_t loose_threads[8]; /* a ring of the threads that have had a task with no frame */
    size_t loose_count;
};

struct joiner {
    struct sink sink, *next;
    uint64_t now;    /* of the latest item */
    uint64_t joined; /* the time of the latest action that was joined */
    uint64_t swept_at, last_serial, last_round;

    ARRAY(struct held_action *) held; /* by time, from `first_held` on */
    size_t first_held;
    bool has_stages;

    struct table processes, threads, streams;
    ARRAY(struct open_frame *) frames; /* oldest first */
    struct table ids;                  /* serials, by mark, stamp or the sensor's id */
    struct table buffers;
    struct table names, phrases;
    size_t name_counts[2];
    ARRAY(struct frame_stage) stages; /* of the frame that is being sent */
};

static inline struct piece piece_of(const struct action *action, enum tie tie)
{
    const struct stage *stage = &action->stage;

    return (struct piece){action->kind,    stage->role,       tie,          stage->error, NO_VISIT,
                          stage->name,     stage->stream,     stage->begin, stage->end,   action->anchor,
                          action->task_id, action->is_awaited};
}

static inline bool is_result(enum stage_role role)
{
    return role == STAGE_PUBLISH || role == STAGE_DISPLAY || role == STAGE_ENCODE;
}

/* names.c: a bounded number of names is kept for ever, and marks cannot use up the others' share. */
const char *frame_name(struct joiner *joiner, const char *text, bool is_mark);
/* `start` is a literal, and `name` is kept. */
const char *frame_phrase(struct joiner *joiner, const char *start, const char *name);

/* threads.c */
/* A `thread` of 0 stands for the process's short-lived threads. NULL if there are too many. */
struct frame_thread *frame_thread_get(struct joiner *joiner, struct track track);
void frame_thread_take_state(struct joiner *joiner, const struct thread_state *state);
/* Gives the thread's sleeps within `window`, latest first. `*cursor` is 0 at first. */
bool frame_thread_sleep(const struct frame_thread *thread, struct span window, size_t *cursor,
                        struct span *sleep);
/* The same, but a row of equal sleeps with no work between them is one wait, as in a loop that polls. */
bool frame_thread_wait(const struct frame_thread *thread, struct span window, size_t *cursor,
                       struct span *wait);
/* The longest of those waits. The search ends at the first that lasts `enough_ns`. */
struct span frame_thread_longest_wait(const struct frame_thread *thread, struct span window,
                                      uint64_t enough_ns);
/* These two take the threads of `pid`, or all if that is 0. The second, only those last seen before `time`.
 */
void frame_threads_leave(struct joiner *joiner, uint32_t pid);
void frame_threads_forget(struct joiner *joiner, uint32_t pid, uint64_t time);

/* open_frames.c */
struct frame_stream *frame_stream_get(struct joiner *joiner, uint32_t pid, const char *name);
struct open_frame *frame_open(struct joiner *joiner, struct frame_stream *origin, enum frame_source source,
                              uint32_t pid, uint64_t begin);
struct open_frame *frame_find(const struct joiner *joiner, uint64_t serial);
struct open_frame *frame_by_id(const struct joiner *joiner, uint64_t group, uint64_t id);
void frame_set_id(struct joiner *joiner, uint64_t group, uint64_t id, uint64_t serial);
/* When there is no room, the last piece grows to stand for the rest. */
void pieces_add(piece_array *pieces, struct piece piece);
void frame_add_piece(struct open_frame *frame, struct piece piece, int index);
/* Of that visit, or of any for NO_VISIT; NULL if there is none. */
const struct piece *frame_first_task(const struct open_frame *frame, int visit);
bool frame_has_visited(const struct open_frame *frame, uint32_t pid);
bool frame_has_piece(const struct open_frame *frame, enum stage_role role, const char *stream);
/* Sends the frames that nothing more is likely to join. */
void frames_send_idle(struct joiner *joiner);
/* Sends the frames that cannot go on after the exit of `pid`, or all if that is 0. */
void frames_send_rest(struct joiner *joiner, uint32_t pid);
/* Events since that time were lost, so what is open may lack stages, and addresses may have gone to other
 * frames. */
void frames_discard(struct joiner *joiner, uint64_t since);
bool frames_are_too_many(const struct joiner *joiner);

/* visits.c */
/* How an action found its frame. */
struct frame_claim {
    struct open_frame *frame; /* or NULL */
    enum tie tie;
    bool is_input;   /* the action is how the thread gets its frames */
    bool has_parent; /* else the frame comes from whichever thread last worked on it */
    int parent;
    enum wait_place place;
    const char *stream;
    bool is_guessed, queue_unseen;
};

/* The visit that would pass the frame on to `track` at `time`, or NO_VISIT. */
int visit_before(const struct open_frame *frame, struct track track, uint64_t time);
/* The sleep of the thread that ended when the visit passed it a frame; all zeros if there is none. */
struct span visit_waited_for(const struct frame_thread *thread, const struct visit *visit, uint64_t time);
/* The thread turned to its next input at `time`; 0 if we did not see when. */
void visit_leave(struct joiner *joiner, struct frame_thread *thread, uint64_t time);
/* Without thread states, we cannot tell work after `time` from a wait for input. It is left out. */
void visit_leave_unseen(struct joiner *joiner, struct frame_thread *thread, uint64_t time);
/* The thread works on the claimed frame from about the time of the action. */
void visit_enter(struct joiner *joiner, struct frame_thread *thread, const struct frame_claim *claim,
                 const struct action *action);
/* For an action on another frame than the thread's own. Returns the visit. */
int visit_briefly(const struct frame_thread *thread, const struct frame_claim *claim,
                  const struct action *action);

/* inputs.c: the actions that bring a thread its next frame. Each says which that is. */
struct frame_claim input_take_capture(struct joiner *joiner, struct frame_thread *thread,
                                      const struct action *action);
struct frame_claim input_take_device_output(struct joiner *joiner, struct frame_thread *thread,
                                            const struct action *action);
struct frame_claim input_take_message(struct joiner *joiner, struct frame_thread *thread,
                                      const struct action *action);
/* The thread probably waited for its input just before this stage, so it left its frame before that. */
void input_leave_before_wait(struct joiner *joiner, struct frame_thread *thread, const struct stage *stage);
/* Remembers a put or a publish, for the get or the take that follows. */
void input_note_passage(struct joiner *joiner, const struct frame_claim *claim, int visit,
                        const struct action *action);
/* A frame that is first seen in a message with a stamp. */
struct open_frame *input_open_stamped(struct joiner *joiner, const struct stage *stage, uint64_t begin);

/* messages.c */
/* For each action. A topic whose messages go to the BPU has frames, whatever its name and its rate. */
void message_note_callback_work(struct joiner *joiner, const struct frame_thread *thread,
                                const struct action *action);
/* For each publish and take that has a stamp. If it returns false, the stamp is to be ignored. */
bool message_may_be_frame(struct joiner *joiner, const struct stage *stage);
/* Whether the frames that start on the topic are worth sending. */
bool messages_are_pipeline(const struct frame_stream *topic);
/* The frame whose sensor time is the message's stamp, or NULL. */
struct open_frame *message_find_camera_frame(const struct joiner *joiner, const struct stage *publish);
void message_note_hop(struct open_frame *frame, enum stage_role role);
/* It lies in a topic from which other frames were taken. */
bool message_is_not_taken(const struct open_frame *frame);

/* marks.c */
/* The marks' frames prove to come from `input`. So did the first few, whose gets we missed. */
void marks_note_input(struct joiner *joiner, struct frame_process *process, const struct frame_stream *marks,
                      struct frame_stream *input);
struct frame_claim marks_begin_frame(struct joiner *joiner, struct frame_thread *thread,
                                     const struct action *action);
struct frame_claim marks_end_frame(struct joiner *joiner, struct frame_thread *thread,
                                   const struct action *action);
struct frame_claim marks_enter_span(struct joiner *joiner, struct frame_thread *thread,
                                    const struct action *action);

/* pickups.c */
/* The thread waited for another thread's task, and so works on that task's frame. */
void pickups_take_wait(struct joiner *joiner, struct frame_thread *thread, const struct action *wait);
/* If the thread has left `own` while its task runs, its last work was on the result that it picked up last.
 */
void pickups_extend_earlier(struct joiner *joiner, const struct frame_thread *thread, struct open_frame *own);
/* A loose task has no frame, because its thread makes no marks. A frame that ends with no task adopts one. */
void pickups_note_loose_task(struct frame_thread *thread);
void pickups_adopt_loose_task(struct joiner *joiner, const struct frame_thread *ender,
                              struct open_frame *frame);

/* ties.c */
struct frame_claim ties_claim_by_order(struct joiner *joiner, struct frame_thread *thread,
                                       const struct action *action);
struct frame_claim ties_take(struct joiner *joiner, struct frame_thread *thread, const struct action *action);

/* rounds.c: frames from the loop alone. */
void rounds_take(struct joiner *joiner, struct frame_thread *thread, const struct action *action,
                 bool has_frame);
/* Sends what it holds, and frees it. */
void rounds_finish(struct joiner *joiner, struct frame_thread *thread);

/* tiling.c: divides the frame's time among its stages, and sends it. */
void frame_send(struct joiner *joiner, const struct open_frame *frame, const char *pipeline,
                enum frame_fate fate);

/* The groups of `ids`. A process's marks have its pid, and a sensor's ids have the address of its stream. */
#define IDS_OF_ANY_MARK 0
#define IDS_OF_STAMPS UINT64_MAX
