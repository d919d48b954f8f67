/* Tensor arrays. These kernels allocate, so only the leader runs them. A value [rows, width] fills
 * `depth` slots, from the one that the index gives, with an equal number of rows in each. */

/* An array that would have more empty slots than this is left to the reference. */
enum { MOST_SKIPPED_SLOTS = 1 << 16 };

INLINE rf_array *array_in(const rf_view *view) { return *(rf_array **)view->data; }

/* An array that a loop's body makes is dead by the next turn, which takes over its memory. */
static void new_array(const rf_task *task) {
    rf_array *array = task->launch->arrays;
    while (array && array->maker != task->instruction) array = array->next;
    if (!array) {
        if (!(array = rf_allocate(task->launch, sizeof *array))) return;
        *array = (rf_array){.maker = task->instruction, .next = task->launch->arrays};
        task->launch->arrays = array;
    }
    for (; array->length > 0; array->length--) {
        rf_array_slot *slot = &array->slots[array->length - 1];
        for (int k = 0; k < 8; k++)
            if (slot->parts[k]) slot->spare[k] = slot->parts[k], slot->parts[k] = NULL;
    }
    *(rf_array **)task->views[0].data = array;
}

static void array_length(const rf_task *task) {
    *(int64_t *)task->views[0].data = array_in(&task->views[1])->length;
}

static int extend(const rf_task *task, rf_array *array, int64_t length) {
    if (length > array->room) {
        rf_array_slot *slots = rf_allocate(task->launch, rf_bytes(length, 2 * sizeof *slots));
        if (!slots) return 0;
        memset(slots, 0, 2 * length * sizeof *slots);
        if (array->room) memcpy(slots, array->slots, array->room * sizeof *slots);
        array->slots = slots, array->room = 2 * length;
    }
    if (length > array->length) array->length = length;
    return 1;
}

/* (the array again; array, index, x), with the numbers: part, whether to add to what is there. */
static void store_slots(const rf_task *task) {
    const rf_view *x = &task->views[3];
    rf_array *array = *(rf_array **)task->views[0].data = array_in(&task->views[1]);
    const int64_t first = integer_at(&task->views[2], 0), part = task->instruction->numbers[0];
    const int adds = task->instruction->numbers[1];
    const int64_t size = rf_item_bytes(x->dtype), bytes = size * task->width;
    /* A gradient arrives last slot first, so it may skip any number. */
    if (first < 0 || first > (adds ? RF_MOST_BYTES : array->length + MOST_SKIPPED_SLOTS)) return rf_fail(task);
    if (!task->depth || !extend(task, array, first + task->depth)) return;
    for (int64_t slot = 0, rows = task->last / task->depth; slot < task->depth; slot++) {
        char **held = &array->slots[first + slot].parts[part];
        const int accumulates = adds && *held;
        if (!*held) *held = array->slots[first + slot].spare[part];
        if (!*held && !(*held = rf_allocate(task->launch, rows * bytes))) return;
        for (int64_t row = 0; row < rows; row++) {
            const char *from = x->data + (slot * rows + row) * x->stride * size;
            if (accumulates)
                accumulate((real *)(*held + row * bytes), (const real *)from, 1, task->width);
            else
                memcpy(*held + row * bytes, from, bytes);
        }
    }
}

/* (out; array, index), with the numbers: part, whether it must be all of the array, whether to
 * take. Reading a slot that holds nothing fails the run, but taking it gives zeros. */
static void load_slots(const rf_task *task) {
    const rf_view *out = &task->views[0];
    const rf_array *array = array_in(&task->views[1]);
    const int64_t first = integer_at(&task->views[2], 0), part = task->instruction->numbers[0];
    const int is_whole = task->instruction->numbers[1], takes = task->instruction->numbers[2];
    const int64_t size = rf_item_bytes(out->dtype), bytes = size * task->width;
    if (is_whole && (array->length != task->depth || !task->depth)) return rf_fail(task);
    for (int64_t slot = 0; slot < task->depth; slot++) {
        const int64_t rows = task->last / task->depth;
        char *held = first >= 0 && first < array->length - slot ? array->slots[first + slot].parts[part] : NULL;
        if (!held && !takes) return rf_fail(task);
        for (int64_t row = 0; row < rows; row++) {
            char *to = out->data + (slot * rows + row) * out->stride * size;
            held ? memcpy(to, held + row * bytes, bytes) : memset(to, 0, bytes);
        }
        if (held && takes) memset(held, 0, rows * bytes);
    }
}

#define ARRAY_KERNELS KERNEL(new_array), KERNEL(array_length), KERNEL(store_slots), KERNEL(load_slots),
