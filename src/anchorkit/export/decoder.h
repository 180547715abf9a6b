/* The decoder: raw heads in, boxes out. It is C99, allocates nothing, and needs no library. */
#ifndef ANCHORKIT_DECODER_1
#define ANCHORKIT_DECODER_1

#include <stddef.h>
#include <stdint.h>

/* NCNN and ONNX give channels first, and LiteRT gives them last. */
typedef enum { ANCHORKIT_CHW, ANCHORKIT_HWC } anchorkit_layout;

/* One head's output. Make it with anchorkit_float_tensor or anchorkit_int8_tensor. */
typedef struct {
    const float *floats;
    const int8_t *integers; /* A real value is scale * (integer - zero_point). */
    anchorkit_layout layout;
    float scale;
    int zero_point;
    size_t channel_step; /* In CHW, the values from one channel to the next, if they are padded; or else 0. */
} anchorkit_tensor;

/* A detection. Its corners are in pixels of the original image. */
typedef struct {
    float x0, y0, x1, y1, score;
    int class_id;
} anchorkit_box;

/* Where the resized image lies in the network's input. The rest of the input is grey, 128. */
typedef struct {
    int left, top, width, height;
} anchorkit_placement;

typedef struct {
    int grid_width, grid_height, anchor_count, softmax, new_coords;
    float scale_x_y;
    const float *anchors; /* width, height, width, ... in input pixels */
} anchorkit_head;

typedef struct {
    int input_width, input_height, letterbox, classes, head_count;
    float nms_beta; /* It is 0 for plain IoU, and otherwise the power in Darknet's distance IoU. */
    const anchorkit_head *heads;
} anchorkit_model;

/* For an ncnn::Mat, give its cstep as channel_step. For any other tensor, give 0. */
static inline anchorkit_tensor anchorkit_float_tensor(const float *data, anchorkit_layout layout,
                                                      size_t channel_step) {
    anchorkit_tensor tensor = {data, NULL, layout, 1.0f, 0, channel_step};
    return tensor;
}

static inline anchorkit_tensor anchorkit_int8_tensor(const int8_t *data, anchorkit_layout layout, float scale,
                                                     int zero_point) {
    anchorkit_tensor tensor = {NULL, data, layout, scale, zero_point, 0};
    return tensor;
}

static inline float anchorkit_min(float a, float b) { return a < b ? a : b; }
static inline float anchorkit_max(float a, float b) { return a > b ? a : b; }

/* e^x = 2^n * e^r, where r is small enough for seven terms of the series. */
static inline float anchorkit_exp(float x) {
    float within = anchorkit_max(anchorkit_min(x, 80.0f), -80.0f);
    int n = (int)(within * 1.44269504f + (within < 0.0f ? -0.5f : 0.5f));
    float r = within - (float)n * 0.693359375f + (float)n * 2.12194440e-4f;
    float power = n < 0 ? 0.5f : 2.0f;
    float sum = 1.0f;
    for (int term = 7; term > 0; term--) sum = 1.0f + sum * r / (float)term;
    for (n = n < 0 ? -n : n; n > 0; n /= 2) {
        if (n % 2) sum *= power;
        if (n > 1) power *= power;
    }
    return sum;
}

/* ln x for 0 < x <= 1, by doubling x to near 1 and then the series of 2 atanh((x - 1) / (x + 1)). */
static inline float anchorkit_log(float x) {
    float doublings = 0.0f, sum = 0.0f, z;
    for (x = anchorkit_max(x, 1e-30f); x < 0.70710678f; x *= 2.0f) doublings += 1.0f;
    z = (x - 1.0f) / (x + 1.0f);
    for (int odd = 9; odd > 0; odd -= 2) sum = sum * z * z + 1.0f / (float)odd;
    return 2.0f * z * sum - doublings * 0.69314718f;
}

/* The logistic function, unless the network has applied it already. */
static inline float anchorkit_squash(const anchorkit_head *head, float x) {
    return head->new_coords ? x : 1.0f / (1.0f + anchorkit_exp(-x));
}

static inline anchorkit_placement anchorkit_place(const anchorkit_model *model, int width, int height) {
    anchorkit_placement place = {0, 0, model->input_width, model->input_height};
    if (model->letterbox && width > 0 && height > 0) {
        /* The short side is rounded down, as Darknet does. */
        int64_t across = (int64_t)width * model->input_height / height;
        int64_t down = (int64_t)height * model->input_width / width;
        if (across < place.width) place.width = across < 1 ? 1 : (int)across;
        if (down < place.height) place.height = down < 1 ? 1 : (int)down;
        place.left = (model->input_width - place.width) / 2;
        place.top = (model->input_height - place.height) / 2;
    }
    return place;
}

/* A slot is one anchor in one cell. It holds tx, ty, tw, th, objectness, and then a value for each class. */
typedef struct {
    const anchorkit_tensor *tensor;
    size_t first, step;
} anchorkit_slot;

static inline float anchorkit_value(anchorkit_slot slot, int index) {
    const anchorkit_tensor *tensor = slot.tensor;
    size_t at = slot.first + slot.step * (size_t)index;
    return tensor->floats ? tensor->floats[at] : tensor->scale * (float)(tensor->integers[at] - tensor->zero_point);
}

/* Boxes wait their turn in batches of this many. Each takes 28 bytes of stack. */
#define ANCHORKIT_BATCH 16

/* A box's number is its place in the scan, which settles equal scores. */
typedef struct {
    anchorkit_box box;
    int32_t number;
} anchorkit_candidate;

typedef struct {
    const anchorkit_model *model;
    anchorkit_placement place;
    float threshold, iou;
    const anchorkit_box *kept; /* Until the end, corners are fractions of the image, and are not cut. */
    int kept_count;
    anchorkit_candidate last; /* It and all better boxes have had their turn. */
    anchorkit_candidate batch[ANCHORKIT_BATCH];
    int batch_count;
} anchorkit_search;

static inline float anchorkit_overlap(const anchorkit_box *a, const anchorkit_box *b, float beta) {
    float across = anchorkit_max(anchorkit_min(a->x1, b->x1) - anchorkit_max(a->x0, b->x0), 0.0f);
    float down = anchorkit_max(anchorkit_min(a->y1, b->y1) - anchorkit_max(a->y0, b->y0), 0.0f);
    float both = (a->x1 - a->x0) * (a->y1 - a->y0) + (b->x1 - b->x0) * (b->y1 - b->y0);
    float iou = across * down / anchorkit_max(both - across * down, 1e-30f);
    if (beta > 0.0f && iou > 0.0f) {
        float dx = (a->x0 + a->x1 - b->x0 - b->x1) / 2.0f, dy = (a->y0 + a->y1 - b->y0 - b->y1) / 2.0f;
        float width = anchorkit_max(a->x1, b->x1) - anchorkit_min(a->x0, b->x0);
        float height = anchorkit_max(a->y1, b->y1) - anchorkit_min(a->y0, b->y0);
        float apart = (dx * dx + dy * dy) / anchorkit_max(width * width + height * height, 1e-30f);
        iou -= anchorkit_exp(beta * anchorkit_log(apart));
    }
    return iou;
}

static inline int anchorkit_is_suppressed(const anchorkit_search *search, const anchorkit_box *box) {
    for (int index = 0; index < search->kept_count; index++) {
        const anchorkit_box *kept = &search->kept[index];
        if (kept->class_id == box->class_id && anchorkit_overlap(kept, box, search->model->nms_beta) > search->iou)
            return 1;
    }
    return 0;
}

/* A box must score over this to enter the batch. */
static inline float anchorkit_least_score(const anchorkit_search *search) {
    return search->batch_count < ANCHORKIT_BATCH ? search->threshold : search->batch[ANCHORKIT_BATCH - 1].box.score;
}

/* Put a box in the batch, best first, unless it has had its turn or a kept box suppresses it. */
static inline void anchorkit_offer(anchorkit_search *search, anchorkit_candidate next) {
    const anchorkit_candidate *last = &search->last;
    int is_later = next.box.score < last->box.score || (next.box.score <= last->box.score && next.number > last->number);
    int place;
    if (!is_later || anchorkit_is_suppressed(search, &next.box)) return;
    place = search->batch_count < ANCHORKIT_BATCH ? search->batch_count++ : ANCHORKIT_BATCH - 1;
    for (; place > 0 && search->batch[place - 1].box.score < next.box.score; place--)
        search->batch[place] = search->batch[place - 1];
    search->batch[place] = next;
}

static inline anchorkit_box anchorkit_corners(const anchorkit_search *search, const anchorkit_head *head,
                                              anchorkit_slot slot, int cell, int anchor) {
    const anchorkit_placement *place = &search->place;
    float margin = (head->scale_x_y - 1.0f) / 2.0f;
    float column = (float)(cell % head->grid_width) - margin, row = (float)(cell / head->grid_width) - margin;
    float x = column + head->scale_x_y * anchorkit_squash(head, anchorkit_value(slot, 0));
    float y = row + head->scale_x_y * anchorkit_squash(head, anchorkit_value(slot, 1));
    float half[2];
    anchorkit_box box;
    x = x * (float)search->model->input_width / (float)head->grid_width - (float)place->left;
    y = y * (float)search->model->input_height / (float)head->grid_height - (float)place->top;
    for (int side = 0; side < 2; side++) {
        float t = anchorkit_value(slot, 2 + side);
        float growth = head->new_coords ? 4.0f * t * t : anchorkit_exp(anchorkit_min(t, 12.0f));
        half[side] = growth * head->anchors[2 * anchor + side] / 2.0f;
    }
    box.x0 = (x - half[0]) / (float)place->width;
    box.y0 = (y - half[1]) / (float)place->height;
    box.x1 = (x + half[0]) / (float)place->width;
    box.y1 = (y + half[1]) / (float)place->height;
    box.score = 0.0f;
    box.class_id = 0;
    return box;
}

/* Offer a slot's box once for each class that scores enough. `number` is that of its first class. */
static inline void anchorkit_scan_slot(anchorkit_search *search, const anchorkit_head *head, anchorkit_slot slot,
                                       int cell, int anchor, int32_t number) {
    int classes = search->model->classes;
    float objectness = anchorkit_squash(head, anchorkit_value(slot, 4));
    float highest, total = 0.0f;
    if (!(objectness > anchorkit_least_score(search))) return;
    highest = anchorkit_value(slot, 5);
    if (head->softmax) {
        for (int index = 1; index < classes; index++) highest = anchorkit_max(highest, anchorkit_value(slot, 5 + index));
        for (int index = 0; index < classes; index++) total += anchorkit_exp(anchorkit_value(slot, 5 + index) - highest);
    }
    for (int index = 0; index < classes; index++) {
        float value = anchorkit_value(slot, 5 + index);
        float score = objectness * (head->softmax ? anchorkit_exp(value - highest) / total : anchorkit_squash(head, value));
        if (score > anchorkit_least_score(search)) {
            anchorkit_candidate next = {anchorkit_corners(search, head, slot, cell, anchor), number + index};
            next.box.score = score;
            next.box.class_id = index;
            anchorkit_offer(search, next);
        }
    }
}

/* Fill the batch with the best boxes that have not had their turn. */
static inline void anchorkit_scan(anchorkit_search *search, const anchorkit_tensor *outputs) {
    const anchorkit_model *model = search->model;
    size_t values = 5 + (size_t)model->classes;
    float least = 0.999f * anchorkit_min(search->threshold, 1.0f);
    /* No score exceeds its objectness, so most slots are passed over on its raw value alone. */
    float least_logit = least > 0.0f ? anchorkit_log(least) - anchorkit_log(1.0f - least) : -1e30f;
    int32_t number = 0;
    search->batch_count = 0;
    for (int index = 0; index < model->head_count; index++) {
        const anchorkit_head *head = &model->heads[index];
        const anchorkit_tensor *tensor = &outputs[index];
        int cells = head->grid_width * head->grid_height;
        int planar = tensor->layout == ANCHORKIT_CHW;
        size_t channel_step = !planar ? 1 : tensor->channel_step ? tensor->channel_step : (size_t)cells;
        size_t cell_step = planar ? 1 : values * (size_t)head->anchor_count;
        for (int cell = 0; cell < cells; cell++) {
            for (int anchor = 0; anchor < head->anchor_count; anchor++, number += model->classes) {
                size_t first = cell_step * (size_t)cell + channel_step * values * (size_t)anchor;
                anchorkit_slot slot = {tensor, first, channel_step};
                if (anchorkit_value(slot, 4) > (head->new_coords ? least : least_logit))
                    anchorkit_scan_slot(search, head, slot, cell, anchor, number);
            }
        }
    }
}

/* NMS takes the boxes best first. With no room to sort them all, it scans the heads again for each batch. */
static inline int anchorkit_detect(const anchorkit_model *model, const anchorkit_tensor *outputs, int width,
                                   int height, float threshold, float iou, anchorkit_box *boxes, int capacity) {
    anchorkit_search search;
    int count = 0;
    search.model = model;
    search.place = anchorkit_place(model, width, height);
    search.threshold = threshold;
    search.iou = iou;
    search.kept = boxes;
    search.kept_count = 0;
    search.last.box.score = 1e30f;
    search.last.number = 0;
    search.batch_count = ANCHORKIT_BATCH;
    while (search.batch_count == ANCHORKIT_BATCH && search.kept_count < capacity) {
        anchorkit_scan(&search, outputs);
        for (int index = 0; index < search.batch_count && search.kept_count < capacity; index++) {
            search.last = search.batch[index];
            if (!anchorkit_is_suppressed(&search, &search.last.box)) boxes[search.kept_count++] = search.last.box;
        }
    }
    for (int index = 0; index < search.kept_count; index++) {
        anchorkit_box box = boxes[index];
        box.x0 = anchorkit_max(box.x0, 0.0f) * (float)width;
        box.y0 = anchorkit_max(box.y0, 0.0f) * (float)height;
        box.x1 = anchorkit_min(box.x1, 1.0f) * (float)width;
        box.y1 = anchorkit_min(box.y1, 1.0f) * (float)height;
        if (box.x1 > box.x0 && box.y1 > box.y0) boxes[count++] = box; /* Otherwise it lies in the grey border. */
    }
    return count;
}

#endif
