/* A plan as the runtime reads it, and the library's whole interface.
 * cffi parses this file too, so it holds declarations only; <stdint.h> must come first. */

/* An instruction names a kernel by its number, or else is one of these. */
typedef enum { RF_SCAN = -1, RF_REPEAT = -2 } rf_control;

/* A uint64 is the address of an rf_array, or of a loop's last saved turn. */
typedef enum { RF_FLOAT32, RF_FLOAT64, RF_INT32, RF_INT64, RF_BOOL, RF_UINT64 } rf_dtype;

typedef enum {
    RF_TRANSPOSE_A = 1,
    RF_TRANSPOSE_B = 2,
    RF_PACKED_B = 4,
    RF_REVERSE = 8,
    RF_HAS_IGNORED = 16,
    RF_FLUSH_TINY = 32, /* subnormal results may become 0 */
    RF_SAVES_TURNS = 64,
    RF_WITH_NEXT = 128,   /* the next scan does not depend on this one */
    RF_MUST_FINISH = 256 /* updates in place may have begun, so Ctrl-C has to wait */
} rf_flag;

typedef enum { RF_BASELINE, RF_AVX2, RF_AVX512 } rf_level;

typedef enum { RF_FINE, RF_BAD_DATA, RF_OUT_OF_MEMORY, RF_INTERRUPTED } rf_status;

/* The functions on integers and booleans, and the comparisons. */
typedef enum {
    RF_EXACT_COPY,
    RF_EXACT_ADD,
    RF_EXACT_SUB,
    RF_EXACT_MUL,
    RF_EXACT_DIV,
    RF_EXACT_MOD,
    RF_EXACT_MAX,
    RF_EXACT_MIN,
    RF_EXACT_LESS_THAN,
    RF_EXACT_LESS_EQUAL,
    RF_EXACT_EQUAL,
    RF_EXACT_NOT_EQUAL
} rf_exact_function;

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

/* A buffer that the runtime places within a larger piece of memory. */
typedef struct {
    int32_t buffer, rows;
    int64_t row_bytes;
    int32_t first, last; /* when it is needed; slots are listed in the order of `first` */
} rf_slot;

typedef struct {
    const rf_slot *each;
    int32_t count;
} rf_slots;

/* A scan or a repeat is followed by its `body` instructions.
 *
 * A scan's rows are its lanes, its depth is its steps, and its one operand holds the first row of
 * each step of each lane, and then the last's end.
 *
 * A repeat runs for as long as its second operand is true. It may give its `saved` buffers new
 * memory in each turn, and leave the last turn's address in its first operand. Its reverse then
 * visits those turns, last to first. */
typedef struct {
    int32_t kernel, flags;
    int32_t precision;     /* RF_FLOAT32 or RF_FLOAT64: which build of the kernel to use */
    int32_t cost[3];       /* for each column: per row, per unit of depth, and per 2 pairs of those */
    const double *numbers; /* the primitive's own settings */
    int32_t rows, depth;
    int64_t width;
    int64_t ignored;
    int32_t outputs, operand_count; /* the outputs come first */
    const rf_operand *operands;
    int32_t line_count, register_count;
    const rf_line *lines;
    int32_t body;
    rf_slots saved;
    /* In a scan, a step's rows pass through the offsets in `segments` unless it is -1. Elsewhere,
     * `used` may hold how many of the rows to compute. Either is then multiplied by `row_factor`. */
    int32_t segments;
    const rf_operand *used;
    int64_t row_factor;
} rf_instruction;

/* A tensor array. A slot holds a value's parts, each a dense matrix, or NULL if never written. */
typedef struct {
    char *parts[8];
    char *spare[8]; /* memory that an earlier turn of a loop has left */
} rf_array_slot;

typedef struct rf_array {
    rf_array_slot *slots;
    int64_t length, room;
    const rf_instruction *maker;
    struct rf_array *next;
} rf_array;

typedef struct {
    double seconds; /* in a scan, those of its first lane */
    int64_t rows;
} rf_timing;

/* One run of a plan. */
typedef struct {
    const rf_instruction *instructions;
    const int64_t *sizes;
    char **buffers;
    char *scratch;      /* rf_scratch_bytes for each thread */
    rf_timing *timings; /* NULL, or one for each instruction, which is added to */
    int threads, level;
    int status;
    int (*is_interrupted)(void); /* a long run asks it now and then, on the calling thread */
    double asked_at;
    struct rf_chunk *heap;
    rf_array *arrays;
} rf_launch;

/* The best instruction set that this processor has. */
int rf_best_level(void);

/* How the library was built. */
int rf_has_openmp(void);
int rf_is_sanitized(void);

/* The name of a kernel, or NULL past the last. */
const char *rf_kernel_name(int number);

/* `wanted`, or for 0 as OpenMP is set; but 1 without OpenMP, and in the child of a fork. */
int rf_thread_count(int wanted);

/* The scratch memory that each thread needs. */
int64_t rf_scratch_bytes(void);

/* Points the slots' buffers into `memory`, unless it is NULL. Returns the size that they need.
 * Those that are never needed at the same time may overlap. If the size is beyond all memory, it
 * returns 0 and fails the launch. */
int64_t rf_lay_out(const rf_slots *slots, rf_launch *launch, char *memory);

/* Runs instructions [first, last) in one team, and stops at the first that fails. Writes only to
 * outputs, slots, scratch and the heap. Returns an rf_status. For the same inputs, level and thread
 * count, the results have the same bits. */
int rf_run(rf_launch *launch, int first, int last);

/* Frees the launch's heap. */
void rf_release(rf_launch *launch);
