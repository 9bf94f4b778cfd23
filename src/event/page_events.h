/* The page allocator's events, as the recorder and the report both know them. */
#pragma once

#define PAGE_ALLOC_EVENT "kmem:mm_page_alloc"
#define PAGE_FREE_EVENT "kmem:mm_page_free" /* also fires for each mm_page_free_batched */

enum { PAGE_ORDER_MAX = 15 }; /* above that of any architecture */

/* Any text: the frees of the recorded allocations are all there, whoever made them. */
#define ATTACHMENT_ALL_FREES "all-page-frees"
