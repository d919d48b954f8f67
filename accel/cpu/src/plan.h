/* A plan as the runtime reads it, and the library's whole interface.
 * cffi parses this file too, so it holds declarations only; <stdint.h> must come first. */

/* An instruction names a kernel by its number, or else is one of these. */
typedef enum { RF_LOOP = -1 } rf_control;

typedef enum { RF_FLOAT32, RF_FLOAT64, RF_INT32, RF_INT64 } rf_dtype;

typedef enum {
    RF_TRANSPOSE_A = 1,
    RF_TRANSPOSE_B = 2,
    RF_PACKED_B = 4,
    RF_REVERSE = 8,
    RF_HAS_IGNORED = 16,
    RF_FLUSH_TINY = 32 /* subnormal results may become 0 */
} rf_flag;

typedef enum { RF_BASELINE, RF_AVX2, RF_AVX512 } rf_level;

/* Row r starts `offset + stride * r` elements into its buffer, with index[r] in place of r if
 * there is an index. Buffers and sizes are numbers in the arrays that each run supplies. */
typedef struct {
    int32_t buffer;
    int32_t index; /* -1 for none */
    int32_t dtype;
    int32_t step_local; /* every step of a lane reuses the rows of its first */
    int64_t offset, stride, width;
} rf_operand;

/* registers[result] = function(registers[a], registers[b], registers[c]) */
typedef struct {
    int32_t function, result, a, b, c;
} rf_line;

/* A loop is followed by its `body` instructions. Its rows are its lanes, its depth is its steps,
 * and its one operand holds the first row of each step of each lane, and then the last's end. */
typedef struct {
    int32_t kernel, flags;
    int32_t precision; /* RF_FLOAT32 or RF_FLOAT64: which build of the kernel to use */
    int32_t cost[3];   /* for each column: per row, per unit of depth, and per 2 pairs of those */
    const double *numbers; /* the primitive's own settings */
    int32_t rows, depth;
    int64_t width;
    int64_t ignored;
    int32_t outputs, operand_count; /* the outputs come first */
    const rf_operand *operands;
    int32_t line_count, register_count;
    const rf_line *lines;
    int32_t body;
    /* In a loop, a step's rows pass through the offsets in `segments` unless it is -1, and are
     * then multiplied by `row_factor`. */
    int32_t segments;
    int64_t row_factor;
} rf_instruction;

/* A slot of the workspace, which is the buffer of the same number. */
typedef struct {
    int32_t rows;
    int64_t row_bytes;
} rf_slot;

typedef struct {
    const rf_instruction *instructions;
    int32_t commit; /* a run that has failed stops before this instruction */
    const rf_slot *slots;
    int32_t slot_count;
} rf_plan;

/* The best instruction set that this processor has. */
int rf_best_level(void);

/* The name of a kernel, or NULL past the last. */
const char *rf_kernel_name(int number);

/* The threads that a run may use: 1 without OpenMP, and in the child of a fork. */
int rf_thread_count(void);

/* The scratch memory that each thread needs. */
int64_t rf_scratch_bytes(void);

/* Points the slots' entries of `buffers` into `workspace`, unless it is NULL. Returns its size. */
int64_t rf_lay_out(const rf_plan *plan, const int64_t *sizes, char **buffers, char *workspace);

/* Runs instructions [first, last) in one team. Allocates nothing, and writes only to outputs, the
 * workspace and `scratch`. Returns 0, or 1 if an index was out of range. For the same inputs, level
 * and thread count, the results have the same bits. */
int rf_run(const rf_plan *plan, int first, int last, const int64_t *sizes, char *const *buffers,
           char *scratch, int threads, int level);
